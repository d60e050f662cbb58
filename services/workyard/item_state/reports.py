"""Checking what a worker reports, before it is recorded. No I/O."""

import copy
from collections.abc import Sequence

from workyard.contracts.documents import NULL, check_document
from workyard.contracts.errors import InvalidError, WorkyardError
from workyard.contracts.items import REPORTED_SUCCESS, Failure, Report
from workyard.contracts.values import storable
from workyard.item_state.planning import check_times
from workyard.item_state.queues import StoredQueue

type Errors = list[tuple[int, WorkyardError]]


def overruled(report: Report, reason: str) -> Report:
    """A success that cannot stand. It is a business failure, since a retry would end the same."""
    error = Failure("business", storable(reason), REPORTED_SUCCESS)
    return copy.replace(report, status="failed", error=error, follow_ups=[])


def sift(
    queue: StoredQueue, reports: Sequence[Report]
) -> tuple[list[Report], list[Report], Errors]:
    """Return the reports to record, the further ones for the same items, and the refusals."""
    first: dict[int, Report] = {}
    repeats = []
    errors: Errors = []
    for report in reports:
        try:
            checked = _checked(queue, report)
        except WorkyardError as error:
            errors.append((report.id, error))
            continue
        if first.setdefault(report.id, checked) is not checked:
            repeats.append(checked)
    return list(first.values()), repeats, errors


def _checked(queue: StoredQueue, report: Report) -> Report:
    if report.output != NULL:
        check_document(report.output, "output")
    if report.claim and "\0" in report.claim:
        raise _invalid("That is no claim token.")
    if (report.error is None) == (report.status == "failed"):
        raise _invalid("A failed result needs an error with its type, and no other may have one.")
    if report.follow_ups and report.status != "successful":
        raise _invalid("Only a successful result can have follow_ups.")
    if report.status == "postponed":
        check_times(report.defer_until, report.deadline)
        if report.output != NULL:
            raise _invalid("A postponement has no output.")
    elif report.defer_until or report.deadline:
        raise _invalid("Only a postponement can set defer_until or deadline.")
    elif error := report.error:
        error.reason = storable(error.reason)
        error.details = error.details and storable(error.details)
    elif queue.rules.output and (complaint := queue.rules.output.complaint(report.output)):
        return overruled(report, f"The output does not fit the queue's schema: {complaint}.")
    return report


def _invalid(detail: str) -> InvalidError:
    return InvalidError("invalid_request", detail)
