import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from workyard.client import (
    AsyncClient,
    AsyncQueue,
    Client,
    ConflictError,
    InvalidError,
    NotFoundError,
    Queue,
    UnavailableError,
)
from workyard.servers import free_port


@pytest.mark.parametrize(("blocking", "asynchronous"), [(Client, AsyncClient), (Queue, AsyncQueue)])
def test_both_clients_have_the_same_methods(blocking, asynchronous):
    def public(kind):
        return {name for name in vars(kind) if not name.startswith("_")}

    assert public(blocking) == public(asynchronous)


def test_numbers_and_text_come_back_equal(queue):
    payload = {"amount": Decimal("12345678901234567.89"), "huge": Decimal("1e400"), "nul": "\0"}
    payload |= {"float": 0.1, "big": 10**60, "longer": Decimal("9" * 5000)}
    seen = []
    queue.add(payload)
    queue.work(lambda item: seen.append(item.payload) or item.payload)
    [item] = queue.items()
    assert seen == [payload] == [item.payload] == [item.output]


def test_add_many_takes_any_iterable_on_the_callers_thread_and_keeps_its_order(queue):
    threads = set()

    def rows():
        for number in range(2500):
            threads.add(threading.current_thread())
            yield {"payload": number}

    reply = queue.add_many(rows(), batch_size=400)
    assert [(item.id, item.payload) for item in queue.items()] == list(
        zip(reply.ids, range(2500), strict=True)
    )
    assert threads == {threading.current_thread()}


async def test_add_many_splits_by_size_and_takes_async_iterables(async_queue):
    async def rows():
        for _ in range(20):
            yield {"payload": "x" * 10**6}

    assert len((await async_queue.add_many(rows())).ids) == 20


@pytest.mark.parametrize(("on_error", "added", "bad"), [("skip", 8, [5, 7]), ("stop", 5, [5])])
def test_errors_name_the_row_across_batches(queue, on_error, added, bad):
    rows = [{"priority": "urgent" if n in (5, 7) else "low"} for n in range(10)]
    reply = queue.add_many(rows, on_error=on_error, batch_size=2)
    assert (len(reply.ids), [error.index for error in reply.errors]) == (added, bad)
    assert queue.stats().new == added


def test_a_refused_batch_says_what_was_added_before(queue):
    with pytest.raises(InvalidError, match=r"Row 5: .* The first 4 rows were sent") as caught:
        queue.add_many([{}] * 5 + [{"priority": "urgent"}] + [{}] * 5, batch_size=2)
    assert ([error.index for error in caught.value.errors], queue.stats().new) == ([5], 4)


def test_times_can_be_durations_but_never_naive(queue):
    item = queue.add(defer_until=timedelta(hours=1), deadline="2d")
    assert item.defer_until > datetime.now(UTC)
    assert round((item.deadline - item.defer_until) / timedelta(hours=1)) == 47
    with pytest.raises(ValueError, match="no time zone"):
        queue.add(deadline=datetime.fromisoformat("2030-01-01T00:00"))


def test_items_can_be_worked_on_and_reviewed_step_by_step(client, queue):
    queue.add({"n": 1})
    [item] = queue.claim(lease="1m")
    assert queue.progress(item, "half way").progress == "half way"
    assert queue.renew([item]) == [item]
    queue.fail(item, "business", "no order")
    with pytest.raises(ConflictError):
        queue.succeed(item)
    client.change_item(item.id, payload={"n": 2})
    client.comment(item.id, "Fixed.")
    assert client.assign([item.id], "admin") == []
    assert [each.id for each in client.reviews()] == [item.id]
    assert client.review([item.id], "retried") == []
    assert queue.succeed(*queue.claim(), {"ok": True}).payload == {"n": 2}
    assert client.get_item(item.id).final_status == "successful"
    assert client.history(item.id)[-1]["action"] == "retried"


def test_refusals_are_exceptions_with_a_code(client):
    with pytest.raises(NotFoundError) as caught:
        client.queue("nowhere").work(print)
    assert caught.value.code == "queue_not_found"


def test_an_unreachable_server_is_named():
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url, "key", patience=0) as client, pytest.raises(UnavailableError, match=url):
        client.queue("q").add()


def test_the_local_key_is_never_sent_to_another_address(tmp_path, monkeypatch):
    (tmp_path / ".workyard").mkdir()
    (tmp_path / ".workyard/env").write_text("WORKYARD_URL=http://127.0.0.1:1\nWORKYARD_KEY=k\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WORKYARD_URL", raising=False)
    monkeypatch.delenv("WORKYARD_KEY", raising=False)
    assert AsyncClient().link.transport.key == "k"
    with pytest.raises(InvalidError, match="WORKYARD_KEY is not set"):
        AsyncClient("http://127.0.0.1:2")
