"""Kinds of argument that several commands take."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from msgspec import Raw

from workyard.contracts.documents import decode
from workyard.contracts.errors import InvalidError
from workyard.contracts.values import check_folder_name, seconds

_TIME_HELP = "Write a time such as 2027-04-13T17:30, or a duration such as 2h."


def _name(text: str) -> str:
    # An empty variable in a script would otherwise turn one thing's path into the list's.
    try:
        return check_folder_name(text)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.") from None


def _moment(text: str, direction: int) -> datetime:
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except ValueError, OverflowError:
        try:
            return datetime.now(UTC) + direction * timedelta(seconds=seconds(text))
        except ValueError:
            raise typer.BadParameter(_TIME_HELP) from None


def in_future(text: str) -> datetime:
    return _moment(text, 1)


def time_option(help: str, direction: int = 1) -> Any:
    return typer.Option(parser=lambda text: _moment(text, direction), metavar="TIME", help=help)


def name_argument(metavar: str) -> Any:
    return typer.Argument(metavar=metavar, callback=_name, show_default=False)


def json_text(text: str) -> Raw:
    """JSON as typed, or `@FILE`, or `-` for standard input. Numbers keep their digits."""
    if text == "-":
        data = typer.get_binary_stream("stdin").read()
    else:
        data = Path(text[1:]).read_bytes() if text.startswith("@") else text.encode()
    try:
        return decode(data.decode("utf-8-sig").encode(), Raw)
    except (InvalidError, UnicodeDecodeError) as error:
        cause = str(error).removeprefix("The body is not valid JSON. ").rstrip(".")
        example = """'{"number": "A-17"}'"""
        detail = f"This is not JSON in UTF-8, such as {example}. {cause}."
        raise InvalidError("invalid_json", detail) from None


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, [])}


JSON_HELP = "JSON, @FILE, or - for standard input."
LIMIT = 50

Name = Annotated[str, name_argument("NAME")]
QueueName = Annotated[str, name_argument("QUEUE")]
Id = Annotated[int, typer.Argument(metavar="ID", min=1, max=10**18 - 1)]
Ids = Annotated[list[int], typer.Argument(metavar="ID...")]
Limit = Annotated[int, typer.Option(min=0, metavar="N", help="At most this many; 0 for all.")]
Since = Annotated[datetime | None, time_option("A time, or how long ago, such as 2h.", -1)]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check and show, but change nothing.")]


@dataclass(kw_only=True)
class TableOptions:
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="For dates such as 03/04/2027.")
    ] = None
    encoding: Annotated[str | None, typer.Option(help="Such as cp1250.")] = None
    separator: Annotated[str | None, typer.Option(help="One character, or tab.")] = None
