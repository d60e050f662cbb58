"""`workyard calendars`."""

from pathlib import Path
from typing import Annotated

import typer

from workyard.cli.arguments import Name, TableOptions
from workyard.cli.session import Session
from workyard.cli.shapes import Named
from workyard.cli.verbs import Noun
from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.documents import to_python
from workyard.contracts.errors import TooLargeError
from workyard.contracts.values import counted

app = Noun("calendars upload BankHoliday holidays.xlsx", "calendars list", in_folder=False)

calendars = Named(app, "calendars", "calendar").can_list(
    *("time_zone", ("dates", lambda calendar: str(len(calendar["dates"])))),
    *("holidays", "working_hours", "weekdays_off"),
)
calendars.can_show().can_create().can_delete("No trigger may use it.")


@app.verb("upload", "calendars upload BankHoliday 2028.csv --date-column Day --replace")
def upload(
    session: Session,
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, xlsx or iCalendar.")],
    table: TableOptions,
    replace: Annotated[
        bool, typer.Option("--replace", help="Drop the dates that the file does not hold.")
    ] = False,
    date_column: Annotated[str | None, typer.Option(help="If several hold dates.")] = None,
    horizon: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day on which an event repeats.")
    ] = None,
) -> None:
    """Add a file's dates to a calendar's non-working days."""
    with file.open("rb") as opened:
        content = opened.read(limits.MESSAGE_BYTES + 1)
    if len(content) > limits.MESSAGE_BYTES:
        raise TooLargeError("request_too_large", f"{file} is over the limit of 16 MiB.")
    options = vars(table) | {"replace": replace, "date_column": date_column, "horizon": horizon}
    if table.separator == "tab":
        options["separator"] = "\t"
    address = path("calendars", name, "upload")
    reply = to_python(session.exchange("POST", address, content, filename=file.name, **options))
    added, removed, calendar = reply["added"], reply["removed"], reply["calendar"]
    session.done(
        reply,
        f"Added {_span(added)}{f', and removed {_span(removed)}' if removed else ''}. "
        f"Calendar {calendar['name']!r} now has {counted(len(calendar['dates']), 'date')}.",
    )


def _span(dates: list[str]) -> str:
    ends = " to ".join(dict.fromkeys(dates[:1] + dates[-1:]))
    return counted(len(dates), "date") + (f" ({ends})" if dates else "")
