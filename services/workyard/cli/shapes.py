"""The verbs that are the same for every kind of named definition."""

from dataclasses import dataclass

from workyard.cli.arguments import Name
from workyard.cli.session import Column, Session
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path
from workyard.contracts.errors import ConflictError, NotFoundError


@dataclass(frozen=True)
class Named:
    app: Noun
    collection: str
    kind: str

    def can_list(self, *columns: Column) -> Named:
        @self.app.verb("list", help=f"List the {self.collection}.")
        def list_all(session: Session) -> None:
            rows = session.client.entries(path(self.collection))
            session.table(rows, ["name", *columns], f"There are no {self.collection}.")

        return self

    def can_show(self) -> Named:
        @self.app.verb("show", help=f"Show one {self.kind}.")
        def show(session: Session, name: Name) -> None:
            session.show(session.get(path(self.collection, name)))

        return self

    def can_create(self) -> Named:
        @self.app.verb("create", help=f"Make a {self.kind}, with the default settings.")
        def create(session: Session, name: Name, description: str = "") -> None:
            address = path(self.collection, name)
            try:
                existing = session.get(address)["name"]
            except NotFoundError:
                made = session.client.request("PUT", address, {"description": description})
                session.done(made, f"Created {self.kind} {name!r}.")
            else:
                # A PUT would put all of its settings back to their defaults.
                raise ConflictError("name_taken", f"There is a {self.kind} {existing!r} already.")

        return self

    def can_delete(self, remark: str = "") -> Named:
        @self.app.verb("delete", help=f"Delete one {self.kind}. {remark}")
        def delete(session: Session, name: Name) -> None:
            self.delete(session, name)

        return self

    def delete(self, session: Session, name: str, **params: bool) -> None:
        session.client.request("DELETE", path(self.collection, name), **params)
        session.done({"deleted": name}, f"Deleted {self.kind} {name!r}.")
