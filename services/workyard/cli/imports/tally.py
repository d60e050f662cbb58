"""What became of a file's rows, and how that is told."""

import shlex
from dataclasses import dataclass, field
from typing import Any

from workyard.cli import terminal
from workyard.contracts.values import counted

_MOST_KEPT = 1000
_MOST_PRINTED = 20


@dataclass
class Tally:
    import_id: str | None = None
    good: int = 0
    """Rows that were not refused, whether or not they were sent."""
    accepted: int = 0
    already_there: int | None = 0
    """Among those accepted. None if the key may not look."""
    refused: int = 0
    errors: list[dict[str, Any]] = field(default_factory=list)

    def refuse(self, row: int, code: str, detail: str) -> None:
        self.refused += 1
        if len(self.errors) < _MOST_KEPT:
            self.errors.append({"row": row, "code": code, "detail": detail})

    @property
    def added(self) -> int:
        return self.accepted - (self.already_there or 0)

    def for_programs(self) -> dict[str, Any]:
        return vars(self) | {"added": None if self.already_there is None else self.added}

    def print_errors(self) -> None:
        for error in sorted(self.errors, key=lambda error: error["row"])[:_MOST_PRINTED]:
            terminal.note(error["detail"])
        if self.refused > _MOST_PRINTED:
            terminal.note(f"And {self.refused - _MOST_PRINTED:,} more. --json lists up to 1,000.")

    def print_outcome(self, queue: str) -> None:
        self.print_errors()
        if self.already_there is None:
            sentence = f"Queue {queue!r} has {counted(self.accepted, 'row')} of this file."
        else:
            sentence = f"Added {counted(self.added, 'item')} to queue {queue!r}."
        if self.already_there:
            sentence += f" Skipped {counted(self.already_there, 'row')} that it had already."
        if self.refused:
            sentence += f" Refused {counted(self.refused, 'row')}."
        if unsent := self.good - self.accepted:
            sentence += f" Left out {counted(unsent, 'other row')}."
        terminal.say(sentence)
        if self.refused and self.accepted and self.import_id:
            option = f"--import-id {shlex.quote(self.import_id)}"
            terminal.note(f"Correct the file and import it with {option}, so that no row doubles.")
        elif self.already_there and self.import_id and not self.added:
            terminal.note("To add the same rows once more, give a new name with --import-id.")
