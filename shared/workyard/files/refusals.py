"""How a refusal points at its place in a file."""

from collections.abc import Iterable

from workyard.contracts.errors import InvalidError

_LONGEST_QUOTE = 60
_MOST_LISTED = 20


class RowFault(Exception):
    """A fault that spoils one row. An `InvalidError` ends the reading of the whole file."""

    def __init__(self, code: str, detail: str, column: str | None = None) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.column = column

    def at(self, row: int, column: str | None = None) -> InvalidError:
        column = column or self.column
        place = f"Row {row}, column {quoted(column)}" if column else f"Row {row}"
        return InvalidError(self.code, f"{place}: {self.detail}")


def quoted(text: str) -> str:
    return repr(text[:_LONGEST_QUOTE] + "..." * (len(text) > _LONGEST_QUOTE))


def listed(names: Iterable[str]) -> str:
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:_MOST_LISTED]) + ", ..." * (len(shown) > _MOST_LISTED)
