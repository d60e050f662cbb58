import pytest

from tests.faults import schedule
from tests.faults.run import run
from tests.faults.schedule import Fault
from tests.support.deployment import Deployment

pytestmark = [
    pytest.mark.timeout(600),
    # aio-pika warns when a connection that failed to open is collected on another thread.
    pytest.mark.filterwarnings("ignore:coroutine 'Connection.close' was never awaited"),
]


@pytest.fixture
async def deployment(servers, tmp_path):
    """Without the usual look at the logs: a poison event leaves a traceback there."""
    async with Deployment(*servers, tmp_path) as deployment:
        yield deployment


async def test_the_promises_hold_under_every_kind_of_fault(deployment):
    report = await run(deployment, schedule.plan(1, 12, 6), seed=1, items=10_000, say=print)
    assert report.violations == {}


async def test_an_outbox_that_does_not_wait_for_confirms_is_caught(deployment):
    rounds = [[Fault("delay", "deliveries", seconds=2), Fault("cut", "amqp", after=3)]]
    report = await run(deployment, rounds, seed=1, items=3000, broken="outbox", say=print)
    assert "every_event_was_heard" in report.violations


async def test_an_inbox_that_acknowledges_before_it_commits_is_caught(deployment):
    rounds = [[Fault("crash_postgres", "postgres", seconds=4), Fault("kill", "all-1", after=3)]]
    report = await run(deployment, rounds, seed=1, items=3000, broken="inbox", say=print)
    assert "items_exist_once" in report.violations
