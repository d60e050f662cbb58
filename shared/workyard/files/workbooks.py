"""Sheets of .xlsx workbooks, with each cell as the text that it shows."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from functools import cached_property
from typing import IO, Any

from openpyxl import Workbook, load_workbook
from openpyxl.utils.escape import unescape

from workyard.contracts.errors import InvalidError
from workyard.files.grid import KnownNames, Row, filled, has_known_name, head_of, position_of
from workyard.files.moments import DateCell
from workyard.files.number_formats import shown_number, shown_time
from workyard.files.options import FileOptions
from workyard.files.refusals import RowFault, listed, quoted
from workyard.files.unzipping import TextBudget, check_archive

# They are about styles and extensions that would be lost on saving, and nothing is saved.
warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")

type _Cells = tuple[Any, ...]


class Sheet:
    def __init__(self, file: IO[bytes], workbook: Workbook, title: str, most_bytes: int) -> None:
        self._file = file
        self._most_bytes = most_bytes
        self._workbook = workbook
        self.title = title
        self.details = {"sheet": title}

    def rows(self) -> Iterator[Row]:
        # openpyxl gives formulas or their results, and a missing result looks like a blank cell.
        # So the results are read alongside, and only if the sheet has a formula.
        results, budget = self._results(), TextBudget(self._most_bytes)
        with _refusing_damage():
            for number, cells in _numbered_rows(self._workbook, self.title):
                if any(cell.data_type == "f" for cell in cells):
                    saved = next(row for at, row in results if at == number)
                    _check_calculated(number, cells, saved)
                    cells = saved
                budget.spend(number, [cell.value for cell in cells])
                texts = [_shown(cell) for cell in cells]
                while texts and not texts[-1].strip():
                    texts.pop()
                if texts:
                    yield number, texts

    def _results(self) -> Iterator[tuple[int, _Cells]]:
        yield from _numbered_rows(self._workbook_of_results, self.title)

    @cached_property
    def _workbook_of_results(self) -> Workbook:
        return load_workbook(self._file, read_only=True, data_only=True, keep_links=False)


def choose_sheet(file: IO[bytes], options: FileOptions, known: KnownNames) -> Sheet:
    wanted, most_bytes = options.sheet, options.most_unzipped_bytes(file.seek(0, os.SEEK_END))
    with _refusing_damage():
        check_archive(file, most_bytes)
        workbook = load_workbook(file, read_only=True, keep_links=False)
    titles = [sheet.title for sheet in workbook.worksheets]
    if wanted is not None:
        position = position_of(wanted, titles)
        if position is None:
            detail = f"--sheet names {quoted(wanted)}, but the sheets are {listed(titles)}."
            raise InvalidError("unknown_sheet", detail)
        return Sheet(file, workbook, titles[position], most_bytes)

    visible = [title for title in titles if workbook[title].sheet_state == "visible"]
    sheets = [Sheet(file, workbook, title, most_bytes) for title in visible]
    ranks = {sheet: _rank(sheet, known) for sheet in sheets}
    best = [sheet for sheet, rank in ranks.items() if rank and rank == max(ranks.values())]
    if not best:
        raise InvalidError("empty_file", "The workbook's visible sheets are all empty.")
    if len(best) > 1:
        names = listed(sheet.title for sheet in best)
        detail = f"The workbook has tables on the sheets {names}. Choose one with --sheet."
        raise InvalidError("ambiguous_sheet", detail)
    return best[0]


def _rank(sheet: Sheet, known: KnownNames) -> int:
    """Higher for a sheet that looks more like the data than like notes on it."""
    head = head_of(sheet, known)
    if not head:
        return 0
    header = head[0][1]
    if has_known_name(header, known):
        return 3
    return 2 if len(filled(header)) > 1 or isinstance(header[-1], DateCell) else 1


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except InvalidError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise InvalidError(
            "unreadable_workbook",
            f"The file is damaged or is not an .xlsx workbook ({error}). "
            "Open it in a spreadsheet and save it as .xlsx or CSV.",
        ) from error


def _numbered_rows(workbook: Workbook, title: str) -> Iterator[tuple[int, _Cells]]:
    sheet: Any = workbook[title]
    sheet.reset_dimensions()  # Some programs record too small a size, which would cut rows off.
    return enumerate(sheet.iter_rows(), start=1)


def _check_calculated(number: int, cells: _Cells, saved: _Cells) -> None:
    for cell, result in zip(cells, saved, strict=True):
        if cell.data_type == "f" and result.value is None and result.data_type == "n":
            detail = "the formula has no saved result. Open the workbook and save it again."
            raise RowFault("formula_without_result", detail).at(number, cell.column_letter)


def _shown(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            return unescape(value) if "_x" in value else value
        case bool():
            return "TRUE" if value else "FALSE"
        case date():
            return DateCell(shown_time(value, cell.number_format), value.isoformat())
        case time() | timedelta():
            return shown_time(value, cell.number_format)
        case _:
            return shown_number(value, cell.number_format)
