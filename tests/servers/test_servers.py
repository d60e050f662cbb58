import asyncio
import json
import os
import socket
import stat
import subprocess
import sys
from urllib.parse import urlsplit

import aio_pika
import asyncpg
import psutil
import pytest

from workyard.servers import Postgres, RabbitMQ, ServerError, free_port, running

CALLER = """
import sys
from pathlib import Path
from workyard.servers import Postgres, RabbitMQ, running

folder = Path(sys.argv[1])
postgres, rabbitmq = Postgres(folder / "postgres"), RabbitMQ(folder / "rabbitmq")
with running(postgres, rabbitmq):
    print(postgres.url, rabbitmq.url, flush=True)
    sys.stdin.read()
"""


async def query(url, sql):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(sql)
    finally:
        await connection.close()


async def publish_and_count(url):
    """Add a message to a durable queue, and return how many were there before."""
    async with await aio_pika.connect(url) as connection:
        channel = await connection.channel()
        queue = await channel.declare_queue("kept", durable=True)
        message = aio_pika.Message(b"", delivery_mode=aio_pika.DeliveryMode.PERSISTENT)
        await channel.default_exchange.publish(message, queue.name)
        return queue.declaration_result.message_count


def descendants():
    return set(psutil.Process().children(recursive=True))


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def accepts_connections(url):
    address = urlsplit(url)
    with socket.socket() as probe:
        return probe.connect_ex((address.hostname, address.port)) == 0


@pytest.fixture
def postgres(tmp_path):
    server = Postgres(tmp_path / "postgres")
    yield server
    server.stop()


class TestAfterTheCallerWasKilled:
    """RabbitMQ takes seconds to start, so these tests share one pair of servers."""

    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, tmp_path_factory):
        return tmp_path_factory.mktemp("servers") / "données with spaces" / ("long" * 40)

    @pytest.fixture(scope="class")
    @classmethod
    async def killed(cls, folder):
        """The URLs and processes that a caller left behind, with some data in each server."""
        meant_for_other_servers = {"PGPORT": "1", "RABBITMQ_NODE_PORT": "1", "LC_ALL": "C"}
        with subprocess.Popen(
            [sys.executable, "-c", CALLER, folder],
            env=os.environ | meant_for_other_servers,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as caller:
            database_url, amqp_url = (await asyncio.to_thread(caller.stdout.readline)).split()
            await query(database_url, "CREATE TABLE kept AS SELECT 'É' AS letter")
            await publish_and_count(amqp_url)
            leftovers = psutil.Process(caller.pid).children(recursive=True)
            caller.kill()
        return (database_url, amqp_url), leftovers

    @pytest.fixture(scope="class")
    @classmethod
    def servers(cls, folder, killed):
        postgres, rabbitmq = Postgres(folder / "postgres"), RabbitMQ(folder / "rabbitmq")
        others = descendants()
        with running(postgres, rabbitmq):
            processes = descendants() - others
            yield postgres, rabbitmq, processes
        assert alive(processes) == []

    def test_leftovers_are_replaced_at_the_same_urls(self, killed, servers):
        urls, leftovers = killed
        postgres, rabbitmq, _ = servers
        assert alive(leftovers) == []
        assert (postgres.url, rabbitmq.url) == urls

    async def test_data_is_kept(self, servers):
        postgres, rabbitmq, _ = servers
        assert await query(postgres.url, "SELECT lower(letter) FROM kept") == "é"
        assert await publish_and_count(rabbitmq.url) == 1

    def test_only_loopback_is_listened_on(self, servers):
        *_, processes = servers
        addresses = {
            connection.laddr.ip
            for process in alive(processes)
            if process.uids().real == os.getuid()
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
        assert addresses - {"::1"} == {"127.0.0.1"}

    async def test_postgres_is_durable_and_wants_its_password(self, servers):
        postgres, *_ = servers
        for setting in ("fsync", "synchronous_commit", "full_page_writes"):
            assert await query(postgres.url, f"SHOW {setting}") == "on"
        assert await query(postgres.url, "SHOW listen_addresses") == "127.0.0.1"
        with pytest.raises(asyncpg.InvalidPasswordError):
            await query(postgres.url.replace(urlsplit(postgres.url).password, "wrong"), "SELECT 1")

    def test_rabbitmq_has_no_guest(self, servers):
        _, rabbitmq, _ = servers
        assert rabbitmq.ctl("list_users", "--silent").split() == ["workyard", "[administrator]"]

    def test_secrets_are_private(self, folder, servers):
        files = [file for file in folder.glob("*/*") if file.is_file()]
        assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}

    def test_a_second_caller_is_refused(self, folder, servers):
        postgres, *_ = servers
        with pytest.raises(ServerError, match="in use by another"):
            Postgres(folder / "postgres").start()
        assert accepts_connections(postgres.url)


async def test_a_port_taken_meanwhile_is_replaced(postgres):
    with running(postgres):
        old = urlsplit(postgres.url)
    with socket.create_server((old.hostname, old.port)), running(postgres):
        assert urlsplit(postgres.url).port != old.port
        assert urlsplit(postgres.url).password == old.password
        assert await query(postgres.url, "SELECT current_database()") == "workyard"


def test_an_interrupt_stops_the_servers(postgres):
    with pytest.raises(KeyboardInterrupt), running(postgres):
        raise KeyboardInterrupt
    assert not accepts_connections(postgres.url)


def test_a_failed_start_shows_the_log_and_stops_the_others(postgres, tmp_path):
    (tmp_path / "postgres/cluster").mkdir(parents=True, mode=0o700)
    others = descendants()
    with (
        pytest.raises(ServerError, match=r"(?s)server\.log.*postgresql\.conf"),
        running(RabbitMQ(tmp_path / "rabbitmq"), postgres),
    ):
        pass
    assert descendants() <= others


@pytest.mark.parametrize(
    ("server", "message"),
    [("PostgreSQL", "made by PostgreSQL 9"), ("RabbitMQ", "holds the data of RabbitMQ")],
)
def test_data_made_by_other_programs_is_refused(tmp_path, server, message):
    state = {"server": server, "version": "9", "password": "", "ports": {}}
    (tmp_path / "server.json").write_text(json.dumps(state))
    with pytest.raises(ServerError, match=message):
        Postgres(tmp_path).start()


def test_free_ports_are_not_given_out_twice():
    assert len({free_port() for _ in range(200)}) == 200
