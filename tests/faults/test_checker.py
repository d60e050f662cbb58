"""The checker can fail: a sound record passes, and each kind of damage breaks its rule."""

from collections import Counter

import pytest

from tests.faults import checker, schedule
from tests.faults.ledger import Attempt, Fire, Job, Ledger, Stored


def attempt(id, serial, plan, status, **fields):
    moves = [(None, "new"), ("new", "in_progress"), ("in_progress", status)]
    output = serial if status == "successful" else None
    sound = Attempt(
        *(id, "bulk", serial, plan, None, status, f"c{id}", output, None, False, None),
        *(id, id + 0.5, moves, []),
    )
    return sound._replace(**fields)


@pytest.fixture
def ledger():
    claims = [(number, f"c{number}") for number in (1, 2, 3, 4)]
    items, jobs, fires = {1, 2, 3, 4}, {1, 2, 3}, {1, 2}
    return Ledger(
        sent={10: "succeed", 20: "refuse", 30: "succeed"},
        acknowledged={10: 1, 20: 2, 30: None},
        claims=claims.copy(),
        runs=claims.copy(),
        results=[(1, "c1", "successful", 10), (2, "c2", "failed", None)],
        job_starts=[1, 2, 3],
        heard={
            **{event: set(items) for event in ("ItemAdded", "ItemStarted", "ItemFinished")},
            **{event: set(jobs) for event in ("JobCreated", "JobStarted", "JobFinished")},
            **{event: set(fires) for event in ("TriggerFired", "FireSettled")},
        },
        poison={"poison-1"},
        planned_faults={"kill"},
        faults=Counter(kill=1),
        healing=[("kill worker-1", 3, [])],
    )


@pytest.fixture
def stored():
    numbers = Counter(successful=2, failed=1, retried=1, added=4, business_failures=1)
    return Stored(
        attempts=[
            attempt(1, 10, "succeed", "successful"),
            attempt(2, 20, "refuse", "failed", error_type="business"),
            attempt(3, 30, "succeed", "retried", was_abandoned=True),
            attempt(4, 30, "succeed", "successful", retry_of=3),
        ],
        fires=[
            Fire(1, 100, "launched", 1),
            Fire(3, 105, "misfired", 0, last_missed=110, missed=2),
            Fire(2, None, "launched", 2),
        ],
        ticks=range(100, 115, 5),
        jobs=[
            Job(1, 1, "clock", "host-1", "successful", 0, 1, 2),
            Job(2, 2, "backlog", "host-1", "successful", 0, 1, 9),
            Job(3, 2, "backlog", "host-1", "faulted", 0, 2, 9),
        ],
        statistics={"bulk": numbers},
        outboxes={"item_state": 0},
        dead_letters={"poison-1"},
    )


def change(rows, index, **fields):
    rows[index] = rows[index]._replace(**fields)


# Each is the rule, a part of its complaint, and the damage to the ledger or to what is stored.
DAMAGE = [
    ("items_exist_once", "not stored", lambda _, s: s.attempts.pop(0)),
    ("items_exist_once", "not stored", lambda told, _: told.acknowledged.update({10: 9})),
    ("items_exist_once", "added twice", lambda _, s: change(s.attempts, 3, retry_of=None)),
    ("items_exist_once", "nobody sent", lambda _, s: change(s.attempts, 0, plan="postpone")),
    ("chains_end_as_planned", "must end", lambda _, s: s.attempts.pop()),
    ("chains_end_as_planned", "must end", lambda _, s: change(s.attempts, 3, status="deleted")),
    ("chains_end_as_planned", "must end", lambda _, s: change(s.attempts, 1, error_type=None)),
    ("chains_end_as_planned", "no proper", lambda _, s: change(s.attempts, 2, status="failed")),
    ("results_are_stored", "item 1", lambda _, s: change(s.attempts, 0, output=11)),
    ("results_are_stored", "item 1", lambda _, s: s.attempts.pop(0)),
    ("results_are_stored", "item 3", lambda t, _: t.results.append((3, "c3", "failed", None))),
    ("results_are_stored", "item 1", lambda t, _: t.results.append((1, "c0", "postponed", None))),
    ("extra_runs_were_abandoned", "ran twice", lambda told, _: told.runs.append((1, "c1"))),
    ("extra_runs_were_abandoned", "never ran", lambda told, _: told.runs.pop()),
    ("extra_runs_were_abandoned", "again", lambda _, s: change(s.attempts, 2, was_abandoned=False)),
    ("one_claim_at_a_time", "also held", lambda told, _: told.claims.append((1, "other"))),
    ("one_claim_at_a_time", "out twice", lambda told, _: told.claims.append((1, "c1"))),
    ("one_claim_at_a_time", "at once", lambda _, s: change(s.attempts, 3, started_at=3.2)),
    ("histories_follow_the_table", "item 1", lambda _, s: s.attempts[0].moves.pop(1)),
    ("histories_follow_the_table", "item 1", lambda _, s: s.attempts[0].moves.pop()),
    (
        "histories_follow_the_table",
        "item 1",
        lambda _, s: change(s.attempts, 0, moves=[(None, "new"), ("new", "successful")]),
    ),
    ("ticks_fire_once", "twice", lambda _, s: s.fires.append(Fire(5, 100, "skipped", 0))),
    ("ticks_fire_once", "neither", lambda _, s: s.fires.pop(1)),
    ("ticks_fire_once", "counts", lambda _, s: s.fires.append(Fire(5, 105, "skipped", 0))),
    ("fires_match_their_jobs", "made 2", lambda _, s: change(s.jobs, 1, fire_id=1)),
    ("fires_match_their_jobs", "is None", lambda _, s: change(s.fires, 0, outcome=None)),
    ("fires_match_their_jobs", "not recorded", lambda _, s: s.fires.pop()),
    ("jobs_start_once", "twice", lambda told, _: told.job_starts.append(1)),
    ("jobs_start_once", "not recorded", lambda told, _: told.job_starts.append(7)),
    ("jobs_start_once", "its end", lambda told, _: told.job_starts.remove(1)),
    ("jobs_start_once", "its end", lambda _, s: change(s.jobs, 2, ended_at=None)),
    ("limits_hold", "trigger had 3", lambda _, s: change(s.jobs, 0, trigger="backlog")),
    ("limits_hold", "host-1 ran 3", lambda _, s: change(s.jobs, 0, ended_at=3)),
    ("statistics_equal_a_recount", "1 new", lambda _, s: s.statistics["bulk"].update(new=1)),
    ("outboxes_are_empty", "item_state", lambda _, s: s.outboxes.update(item_state=1)),
    ("every_event_was_heard", "ItemAdded", lambda told, _: told.heard["ItemAdded"].pop()),
    ("every_event_was_heard", "JobFinished", lambda told, _: told.heard["JobFinished"].pop()),
    ("only_poison_is_a_dead_letter", "not kept", lambda _, s: s.dead_letters.clear()),
    ("only_poison_is_a_dead_letter", "sound", lambda _, s: s.dead_letters.add("from-1")),
    ("every_fault_happened", "alarm", lambda told, _: told.planned_faults.add("alarm")),
    ("everything_healed", "intake", lambda told, _: told.healing.append(("cut", 1, ["intake"]))),
    ("everything_healed", "99 s", lambda told, _: told.healing.append(("cut", 99, []))),
    ("everything_healed", "ended", lambda told, _: told.crashes.append("gateway-1 ended")),
]


def test_a_sound_record_passes(ledger, stored):
    assert checker.check(ledger, stored) == {}


@pytest.mark.parametrize(("rule", "complaint", "damage"), DAMAGE)
def test_each_kind_of_damage_is_found(ledger, stored, rule, complaint, damage):
    damage(ledger, stored)
    assert complaint in " ".join(checker.check(ledger, stored)[rule])


def test_every_rule_is_shown_to_fail():
    assert {rule for rule, *_ in DAMAGE} == {rule.__name__ for rule in checker.RULES}


def test_a_seed_decides_the_faults_and_twelve_of_them_cover_every_kind():
    rounds = schedule.plan(7, 12, 6)
    assert rounds == schedule.plan(7, 12, 6) != schedule.plan(8, 12, 6)
    assert sorted(fault.kind for faults in rounds for fault in faults) == sorted(schedule.TARGETS)
