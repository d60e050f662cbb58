"""Creating, editing and deleting any kind of definition."""

from functools import partial
from typing import Any

from starlette.responses import Response

from workyard.console.forms import Field, Form
from workyard.console.kinds import KINDS, Kind
from workyard.console.routing import Pages
from workyard.console.visit import Visit
from workyard.contracts.addresses import path
from workyard.contracts.documents import decode_fields
from workyard.contracts.errors import ConflictError, InvalidError, NotFoundError, WorkyardError
from workyard.contracts.models import KEPT_WHEN_OMITTED

pages = Pages()

_NAME = Field("name", "Name", required=True)


def _form(kind: Kind, visit: Visit) -> Form:
    return Form(visit, kind.fields if visit.name else (_NAME, *kind.fields))


async def _stored(kind: Kind, visit: Visit) -> dict[str, Any]:
    return decode_fields(await visit.link.call("GET", path(kind.segment, visit.name)))


async def _edit(kind: Kind, visit: Visit) -> Response:
    values: dict[str, Any]
    if visit.name:
        values = await _stored(kind, visit)
    else:
        fields = kind.spec.model_fields.items()
        values = {
            name: f.default for name, f in fields if not (f.is_required() or f.default_factory)
        }
    return await _form(kind, visit).fill(values).show("definition", kind=kind)


async def _save(kind: Kind, visit: Visit) -> Response:
    form = _form(kind, visit)
    try:
        body = form.read()
        name = visit.name or body.pop("name")
        if visit.name:
            body |= await _beyond_the_form(kind, visit)
        else:
            await _check_unused(kind, visit, name)
        await visit.send("PUT", path(kind.segment, name), body)
    except WorkyardError as error:
        return await form.show("definition", error, kind=kind)
    own_page = visit.url(f"/{kind.segment}/show", name=name)
    to = own_page if kind.has_own_page else visit.url(f"/{kind.segment}")
    return visit.done(f"Saved {kind.noun} “{name}”.", to)


async def _beyond_the_form(kind: Kind, visit: Visit) -> dict[str, Any]:
    """The settings that the form lacks, and that the API's PUT would reset."""
    shown = {field.name.partition(".")[0] for field in kind.fields}
    stored = await _stored(kind, visit)
    return {
        name: stored[name] for name in kind.spec.model_fields.keys() - shown - KEPT_WHEN_OMITTED
    }


async def _check_unused(kind: Kind, visit: Visit, name: str) -> None:
    """The API's PUT would replace the one that has this name."""
    try:
        await visit.get(path(kind.segment, name))
    except NotFoundError:
        return
    except InvalidError as error:
        raise InvalidError("invalid_name", error.detail) from None
    raise ConflictError("name_taken", f"Another {kind.noun} has this name.")


async def _delete(kind: Kind, visit: Visit) -> Response:
    await visit.send("DELETE", path(kind.segment, visit.name))
    folder = None if kind.segment == "folders" else visit.folder
    to = visit.url(f"/{kind.segment}", folder=folder)
    return visit.done(f"Deleted {kind.noun} “{visit.name}”.", to)


for _kind in KINDS:
    pages.get(f"/{_kind.segment}/edit")(partial(_edit, _kind))
    pages.post(f"/{_kind.segment}/edit")(partial(_save, _kind))
    pages.post(f"/{_kind.segment}/delete")(partial(_delete, _kind))
