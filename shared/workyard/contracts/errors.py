"""Refusals. Services raise them, HTTP carries them as problem documents, the client raises them."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import ClassVar

from msgspec import Struct


class RowError(Struct):
    index: int
    code: str
    detail: str


class Problem(Struct, omit_defaults=True):
    """An RFC 9457 problem document."""

    status: int
    code: str
    detail: str
    title: str = ""
    errors: list[RowError] = []
    """The rows for which a whole batch was refused."""


class WorkyardError(Exception):
    """A stable `code`, and a `detail` that says what to do."""

    status: ClassVar[int] = 500

    def __init__(self, code: str, detail: str, errors: Iterable[RowError] = ()) -> None:
        super().__init__(code, detail)
        self.errors = list(errors)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class UnauthorizedError(WorkyardError):
    status = 401


class ForbiddenError(WorkyardError):
    status = 403


class NotFoundError(WorkyardError):
    status = 404


class ConflictError(WorkyardError):
    status = 409


class TooLargeError(WorkyardError):
    status = 413


class InvalidError(WorkyardError):
    status = 422


class UnavailableError(WorkyardError):
    """Workyard or something that it needs is down. The same request may work later."""

    status = 503


_BY_STATUS = frozendict({kind.status: kind for kind in WorkyardError.__subclasses__()})


def error_from(problem: Problem) -> WorkyardError:
    kind = _BY_STATUS.get(problem.status, WorkyardError)
    return kind(problem.code, problem.detail, problem.errors)


def not_found(kind: str, name: str | int, hint: str = "") -> NotFoundError:
    code = f"{kind.replace(' ', '_')}_not_found"
    return NotFoundError(code, f"There is no {kind} {name!r}.{hint}")


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to a refusal, or nothing if no known name is close."""
    matches = get_close_matches(typed, list(known), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""
