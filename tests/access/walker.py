"""Calling every route as every caller, and comparing the answers with a table."""

from dataclasses import dataclass

from tests.access.world import PRIVATE, ROLES

LETTERS = dict(zip("AORVPWN", ROLES, strict=True))
REACHED = "reached"
"""Neither refused for its key nor a fault. It may still be refused for the state of things."""


@dataclass(frozen=True)
class Row:
    method: str
    path: str
    roles: frozenset[str]
    other_tenant: int
    other_folder: int

    def expected(self, caller):
        outsiders = {"no key": 401, "other tenant": self.other_tenant}
        outsiders["other folder"] = self.other_folder
        return outsiders.get(caller, REACHED if caller in self.roles else 403)


def read_table(text):
    """Each line: method, path, the roles' letters, and an outside admin's two statuses."""
    return [
        Row(
            method,
            path,
            frozenset(LETTERS[c] for c in letters.strip("-")),
            int(tenant),
            int(folder),
        )
        for method, path, letters, tenant, folder in map(str.split, filter(None, text.splitlines()))
    ]


async def walk(world, rows, send):
    """Return the differences. `send(api, row)` makes a valid call on the world's own things."""
    wrong = []

    async def check(row, caller):
        reply, expected = await send(world.callers[caller], row), row.expected(caller)
        # The admin goes first, and so shows that the others' 404 was for a thing that exists.
        refusals = (400, 401, 403, 404, 422) if caller == "admin" else (401, 403)
        reached = reply.status < 500 and (
            reply.status not in refusals or "not_the_reviewer" in reply.text
        )
        if expected != (REACHED if expected == REACHED and reached else reply.status):
            wrong.append(f"{row.method} {row.path} as {caller}: {reply.status} {reply.text[:200]}")
        if expected != REACHED and PRIVATE in reply.text:
            wrong.append(f"{row.method} {row.path} shows {caller} what is private")

    # What creates or deletes goes last, so that every other call meets the world as it was built.
    ordered = sorted(rows, key=lambda row: {"PUT": 1, "DELETE": 2}.get(row.method, 0))
    for row in sorted(ordered, key=lambda row: row.method == "PUT"):
        for caller in world.callers:
            if row.expected(caller) != REACHED:
                await check(row, caller)
    for row in ordered:
        for caller in ROLES:
            if caller in row.roles:
                await check(row, caller)
    return wrong
