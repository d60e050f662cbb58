import asyncio
import subprocess
import sys
import threading
import time

import pytest

from tests.support.deployment import clean_environment
from tests.support.waiting import SECONDS, until
from workyard.client import BusinessError, Postpone, TooManyFailuresError


def numbered(queue, count):
    queue.add_many({"payload": number} for number in range(count))


def block_until(condition):
    deadline = time.monotonic() + SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_what_a_handler_does_becomes_the_result(client, queue):
    client.queue("payments").define()

    def handle(item):
        item.progress(f"at {item.payload}")
        item.follow_up("payments", item.payload, reference=f"after {item.id}")
        match item.payload, item.retry_number:
            case 1, _:
                raise BusinessError("negative total")
            case 2, 0:
                raise KeyError("total")
            case 3, _:
                raise Postpone("1h")
            case 4, _:
                return object()
        return {"booked": item.payload}

    numbered(queue, 5)
    assert queue.work(handle) == (2, 3, 1, 0)
    good, business, application, postponed, unstorable, retry = queue.items()
    assert (good.status, good.output, good.progress) == ("successful", {"booked": 0}, "at 0")
    assert (business.error.type, business.error.reason) == ("business", "negative total")
    assert (application.status, application.error.reason) == ("retried", "KeyError: 'total'")
    assert "in handle" in application.error.details
    assert (postponed.status, bool(postponed.defer_until)) == ("new", True)
    assert (unstorable.final_status, "cannot be stored" in unstorable.error.reason) == (
        "failed",
        True,
    )
    assert retry.status == "successful"
    assert [item.payload for item in client.queue("payments").items()] == [0, 2]


@pytest.mark.parametrize(
    "options", [{}, {"batch": 70}, {"concurrency": 6}, {"concurrency": 4, "batch": 50}]
)
@pytest.mark.parametrize("kind", ["sync", "async"])
async def test_every_item_and_retry_is_handled_once(queue, async_queue, kind, options):
    handled = []

    def handle(item):
        handled.append((item.payload, item.retry_number))
        if item.payload % 30 == 29 and not item.retry_number:
            raise OSError

    async def handle_async(item):
        await item.progress("begun") if item.payload == 0 else await asyncio.sleep(0)
        handle(item)

    numbered(queue, 120)
    await (
        async_queue.work(handle_async, **options)
        if kind == "async"
        else asyncio.to_thread(queue.work, handle, **options)
    )
    assert sorted(handled) == sorted(
        [(n, 0) for n in range(120)] + [(n, 1) for n in range(29, 120, 30)]
    )
    assert queue.stats().successful == 120


async def test_either_client_takes_either_kind_of_handler(queue, async_queue):
    async def double(item):
        return item.payload * 2

    for work in (
        lambda: asyncio.to_thread(queue.work, double),
        lambda: async_queue.work(lambda item: item.payload * 2),
        lambda: async_queue.work(lambda item: double(item)),
    ):
        queue.add(21)
        await work()
    assert [item.output for item in queue.items()] == [42] * 3


def test_only_what_is_about_to_run_is_claimed(queue):
    numbered(queue, 6)
    seen = []
    queue.work(lambda _: seen.append((queue.stats().in_progress, threading.current_thread())))
    assert seen == [(1, threading.current_thread())] * 6


async def test_results_are_sent_and_claims_renewed_while_a_handler_blocks(queue, async_queue):
    async def handle(item):
        if item.payload == 1:
            block_until(lambda: queue.stats().successful == 1)
            # A claim taken later with the same lease runs out first.
            queue.add("control")
            queue.claim(lease=1)
            block_until(lambda: queue.stats().abandoned == 1)

    numbered(queue, 3)
    await async_queue.work(handle, batch=3, lease=1)
    assert [item.status for item in queue.items()] == [*["successful"] * 3, "abandoned"]


def test_a_dead_system_downstream_does_not_fail_the_whole_queue(queue):
    def handle(_item):
        raise ConnectionRefusedError

    numbered(queue, 100)
    with pytest.raises(TooManyFailuresError, match="10 items in a row") as caught:
        queue.work(handle, batch=50)
    stats = queue.stats()
    assert (stats.application_failures, stats.in_progress, stats.new) == (10, 0, 100)
    assert isinstance(caught.value.__cause__, ConnectionRefusedError)


def test_a_stop_request_hands_back_the_unstarted_items(queue, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKYARD_STOP_FILE", str(stop := tmp_path / "stop"))

    def handle(_item):
        stop.touch()
        block_until(lambda: queue.stats().in_progress == 1)

    numbered(queue, 10)
    assert queue.work(handle, batch=10, forever=True).successful == 1
    assert (queue.stats().new, queue.stats().retried) == (9, 0)


def test_an_interrupt_leaves_only_its_own_item_unfinished(queue):
    def handle(item):
        if item.payload == 2:
            raise KeyboardInterrupt

    numbered(queue, 10)
    with pytest.raises(KeyboardInterrupt):
        queue.work(handle, batch=10)
    stats = queue.stats()
    assert (stats.successful, stats.in_progress, stats.new) == (2, 1, 7)


async def test_a_forever_worker_waits_for_items_and_takes_none_after_it_is_cancelled(async_queue):
    handled = asyncio.Queue()
    worker = asyncio.create_task(async_queue.work(handled.put, concurrency=3, forever=True))
    for number in range(3):
        await async_queue.add(number)
        assert (await asyncio.wait_for(handled.get(), SECONDS)).payload == number

    async def all_recorded():
        return (await async_queue.stats()).successful == 3

    await until(all_recorded)
    worker.cancel()
    with pytest.raises(asyncio.CancelledError):
        await worker
    await async_queue.add("late")
    assert [item.payload for item in await async_queue.claim()] == ["late"]


def test_an_item_that_was_lost_while_it_waited_is_not_started(client, queue):
    handled = []

    def handle(item):
        handled.append(item.payload)
        if item.payload == 0:
            client.delete_item(item.id + 1)
            for _ in range(2):  # By the end of two leases a renewal has been answered.
                queue.add("control")
                [control] = queue.claim(lease=0.6)
                block_until(lambda c=control: client.get_item(c.id).status == "abandoned")

    numbered(queue, 3)
    queue.work(handle, batch=3, lease=0.6)
    assert handled == [0, 2]


def test_a_bad_follow_up_never_has_the_work_done_again(queue):
    def pay(item):
        item.follow_up("invoices", {}, reference="x" * 300)
        return {"paid": True}

    queue.add()
    queue.work(pay)
    [item] = queue.items()
    assert (item.status, item.error.type, item.output) == ("failed", "business", {"paid": True})


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("error", [asyncio.CancelledError, Unprintable])
async def test_no_error_of_a_handler_ends_the_worker(queue, async_queue, error):
    async def handle(item):
        if item.payload == 0:
            raise error

    numbered(queue, 4)
    assert await async_queue.work(handle, concurrency=2) == (3, 2, 0, 0)


def test_a_postponement_without_a_time_does_not_spin(queue):
    def handle(_item):
        raise Postpone

    queue.add()
    assert (queue.work(handle).postponed, queue.stats().deferred) == (1, 1)


def test_the_summary_counts_results_that_were_refused(client, queue):
    queue.add()
    assert queue.work(lambda item: client.delete_item(item.id) and None).refused == 1


def run_program(yard, program, **settings):
    env = clean_environment(url=yard.deployment.url, key=yard.key, folder=yard.folder, **settings)
    preamble = "import os, signal\nfrom workyard.client import Client\n"
    command = [sys.executable, "-c", preamble + program]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=SECONDS)


def test_sigterm_lets_the_item_finish_and_ends_a_loop_of_work(yard, queue):
    numbered(queue, 3)
    handler = "lambda item: os.kill(os.getpid(), signal.SIGTERM)"
    done = run_program(yard, f"while True: Client().queue('invoices').work({handler}, batch=3)")
    assert (done.returncode, queue.stats().successful, queue.stats().new) == (0, 1, 2)


def test_output_that_cannot_be_stored_fails_the_job(yard):
    done = run_program(yard, "Client().job.output['a'] = object()", job_id=1)
    assert (done.returncode, "output cannot be stored" in done.stderr) == (1, True)
