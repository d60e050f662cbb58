"""Printing for people. Whatever users wrote stays text: it can neither move nor colour anything."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

import typer
lazy from rich.cells import cell_len

# Control characters, line separators, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile("\x1b\\[[0-9;]*m")
_GAP = "  "
_NARROWEST_LAST_COLUMN = 24


def plain(text: str, keep: str = "") -> str:
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def plain_log(text: str) -> str:
    """Lines stay lines, also those of Windows, and colours are dropped."""
    return plain(_COLOUR.sub("", text).replace("\r", ""), keep="\n\t")


def say(line: str = "", colour: str | None = None) -> None:
    typer.secho(plain(line), fg=colour)


def note(line: str) -> None:
    """For what is not the command's result, and so stays out of a pipe."""
    typer.echo(plain(line), err=True)


def heading(line: str) -> None:
    typer.secho(f"\n{plain(line)}", bold=True)


def table(rows: Iterable[Sequence[str]], headers: Sequence[str] = ()) -> None:
    """Nothing is cut, so that it can be copied. On a terminal the last column wraps."""
    lines = [[plain(cell) for cell in row] for row in ([headers, *rows] if headers else rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)][:-1]
    indent = sum(widths) + len(_GAP) * len(widths)
    room = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else 0
    for number, (*cells, last) in enumerate(lines):
        start = "".join(
            cell + " " * (width - cell_len(cell)) + _GAP
            for cell, width in zip(cells, widths, strict=True)
        )
        if room >= _NARROWEST_LAST_COLUMN:
            pieces = textwrap.wrap(last, room, break_long_words=False, break_on_hyphens=False)
            last = f"\n{' ' * indent}".join(pieces)
        typer.secho((start + last).rstrip(), bold=(bool(headers) and number == 0) or None)
