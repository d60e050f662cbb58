"""One item: its story, its comments, and correcting its payload."""

import asyncio
from typing import Any

from msgspec import Raw
from starlette.responses import Response

from workyard.console import wording
from workyard.console.forms import Field, Form
from workyard.console.routing import Pages
from workyard.console.visit import Visit
from workyard.contracts.addresses import path
from workyard.contracts.documents import decode, digest, encode, to_python
from workyard.contracts.errors import ConflictError, WorkyardError
from workyard.contracts.items import Item

pages = Pages()

_MOST_FIELDS = 200


async def _item(visit: Visit) -> Item[Raw]:
    item = decode(await visit.link.call("GET", path("items", visit.id), folder=None), Item[Raw])
    visit.folder = item.folder
    return item


def _entry(entry: Raw) -> dict[str, Any]:
    """The details stay unparsed: they may hold an earlier payload."""
    fields = decode(entry, dict[str, Raw]).items()
    return {name: value if name == "details" else to_python(value) for name, value in fields}


@pages.get("/items/{id:int}")
async def show_item(visit: Visit) -> Response:
    item = await _item(visit)

    async def entries(name: str) -> list[dict[str, Any]]:
        return [_entry(entry) async for entry in visit.link.entries(path("items", item.id, name))]

    history, comments, users = await asyncio.gather(
        entries("history"), entries("comments"), visit.names("/users")
    )
    return visit.show("item", item=item, history=history, comments=comments, users=users)


@pages.post("/items/{id:int}/comments")
async def comment(visit: Visit) -> Response:
    body = {"text": visit.field("text")}
    await visit.send("POST", path("items", visit.id, "comments"), body)
    return visit.done("Added your comment.")


class _Correction:
    """A field for each of the payload's own, or one for the whole of it as JSON."""

    def __init__(self, visit: Visit, item: Item[Raw]) -> None:
        self._visit, self._item = visit, item
        members = wording.fields_of(item.payload)
        by_field = "json" not in visit.query and len(members) <= _MOST_FIELDS
        self._members = members if by_field else {}
        fields, values = [], {}
        for number, (label, value) in enumerate(
            self._members.items() or [("Payload", item.payload)]
        ):
            name, text = f"field{number}", wording.plain_text(value)
            if text is None or not self._members:
                fields.append(Field(name, label, "json", "As JSON", required=True))
            else:
                fields.append(Field(name, label or "(no name)", "verbatim"))
            values[name] = text if fields[-1].shape == "verbatim" else value
        self.form = Form(visit, fields).fill(values)
        self.version = digest(item.payload).hex()

    def payload(self) -> Raw:
        if self._visit.field("version") != self.version:
            detail = "Someone has changed this payload meanwhile. It is shown as it is now."
            raise ConflictError("changed_meanwhile", detail)
        values = list(self.form.read().values())
        whole = dict(zip(self._members, values, strict=True)) if self._members else values[0]
        return Raw(encode(whole))

    async def show(self, error: WorkyardError | None = None) -> Response:
        return await self.form.show("correction", error, item=self._item, version=self.version)


@pages.get("/items/{id:int}/correct")
async def correction_form(visit: Visit) -> Response:
    return await _Correction(visit, await _item(visit)).show()


@pages.post("/items/{id:int}/correct")
async def correct(visit: Visit) -> Response:
    item = await _item(visit)
    correction = _Correction(visit, item)
    try:
        payload = correction.payload()
        if digest(payload).hex() != correction.version:
            await visit.link.call("PATCH", path("items", item.id), {"payload": payload})
    except WorkyardError as error:
        return await correction.show(error)
    own_page = visit.url(path("items", item.id))
    if not visit.field("retry"):
        return visit.done("Saved the payload.", own_page)
    reply = await visit.send("POST", "/reviews/status", {"ids": [item.id], "status": "retried"})
    for refusal in reply["errors"]:
        return visit.done(f"Saved, but not retried. {refusal['detail']}", own_page, well=False)
    return visit.done("Saved the payload, and retried the item.", own_page)
