from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workyard.contracts.internal import JobResults
from workyard.queue_monitor.backoff import Backoff, Waits, judge
from workyard.queue_monitor.demand import Demand

NOW = datetime(2027, 3, 1, tzinfo=UTC)


def demand(rule, ready, in_progress=0, active=0, arrived=0, **more):
    limits = dict(zip(("min_items", "max_jobs", "items_per_job"), rule, strict=True))
    counts = {"ready": ready, "in_progress": in_progress, "active": active, "arrived": arrived}
    return Demand(**limits, **counts, **more)


def test_three_items_start_three_jobs_and_two_more_start_two():
    assert demand((1, 10, 1), ready=3, arrived=3).to_start == 3
    assert demand((1, 10, 1), ready=2, in_progress=3, active=3, arrived=2).to_start == 2


def test_a_steady_stream_starts_jobs_at_11_15_and_19_seconds():
    ready = in_progress = arrived = done = 0
    starts, done_at = [], {}
    for second in range(1, 36):
        done_at[second] = done = done + in_progress
        added = 3 if second <= 20 else 0
        ready, arrived = ready + added, arrived + added
        if started := demand((31, 3, 10), ready, 0, len(starts), arrived).to_start:
            starts, arrived = starts + [second] * started, 0
        in_progress = min(len(starts), ready)
        ready -= in_progress
    assert starts == [11, 15, 19]
    assert (done_at[20], done_at[34], done_at[35]) == (15, 57, 60)


@pytest.mark.parametrize(
    ("case", "to_start", "words"),
    [
        (demand((1, 1, None), ready=0), 0, "no item is ready"),
        (demand((1, 1, None), ready=500), 1, "starting 1 job for 500 ready items"),
        (demand((1, 1, None), ready=500, active=1), 0, "max_jobs is 1"),
        (demand((1, 2, 1), ready=9, active=5), 0, "5 unfinished jobs"),
        (demand((5, 9, 1), ready=4, in_progress=50), 0, "min_items is 5"),
        (demand((1, 9, 10), ready=5, active=1), 0, "items_per_job is 10"),
        (demand((1, 9, 1), ready=1, in_progress=50, active=1), 1, "starting 1 job"),
        (demand((5, 9, 1), 4, max_wait=60, oldest_ready_seconds=20), 0, "runs out in 40 s"),
        (demand((5, 9, 1), 4, max_wait=60, oldest_ready_seconds=60), 1, "longer than max_wait"),
        (demand((5, 9, 1), 4, active=1, max_wait=60, oldest_ready_seconds=90), 0, "min_items"),
    ],
)
def test_each_decision_has_its_reason(case, to_start, words):
    assert case.to_start == to_start
    assert words in case.explain()


@settings(derandomize=True, database=None, deadline=None)
@given(st.tuples(*[st.integers(1, 12)] * 3), st.tuples(*[st.integers(0, 30)] * 4))
def test_enough_items_always_have_a_job_and_never_too_many(rule, counts):
    case = demand(rule, *counts)
    assert case.active + case.to_start <= max(case.max_jobs, case.active)
    assert case.to_start <= case.ready
    assert case.active + case.to_start > 0 or case.ready < case.min_items
    assert case.explain().endswith(".")


@pytest.mark.parametrize(
    ("state", "had_result", "found_nothing", "ready", "verdict"),
    [
        ("successful", True, True, 5, "good"),
        ("successful", False, False, 5, "bad"),
        ("successful", False, False, 0, "neither"),
        ("successful", False, True, 5, "neither"),
        ("stopped", True, False, 5, "neither"),
        ("faulted", True, False, 5, "bad"),
        ("faulted", False, False, 0, "bad"),
    ],
)
def test_only_jobs_that_get_nothing_done_are_setbacks(
    state, had_result, found_nothing, ready, verdict
):
    assert judge(state, JobResults(had_result, found_nothing), ready) == verdict


def test_the_wait_doubles_once_per_fire_from_one_second_to_five_minutes():
    waits, backoff, seconds = Waits(1, 300), Backoff(), []
    for _ in range(2000):
        backoff = waits.after_fire(backoff, NOW)
        for _job in range(3):
            backoff = waits.after_setback(backoff, "a job faulted", NOW)
        seconds.append((backoff.wait_until - NOW).total_seconds())
    assert seconds[:10] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300]
    assert seconds[-1] == 300
