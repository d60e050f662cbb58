"""Real broker users, with the permissions that `workyard tenants permissions` prints."""

import asyncio
import json
import re
import shlex
from contextlib import asynccontextmanager
from functools import partial

import aio_pika
import pytest
from aiormq.exceptions import ChannelAccessRefused
from yarl import URL

from tests.support.api import unique
from tests.support.waiting import SECONDS
from workyard.cli.broker_permissions import commands
from workyard.kit import topology

_DIRECT_REPLY = "amq.rabbitmq.reply-to"


@asynccontextmanager
async def broker_user(cli, options=""):
    deployment, user = cli.api.deployment, unique("erp")
    line = f"tenants permissions {cli.api.tenant} --user {user} --vhost {deployment.name} {options}"
    rabbitmqctl = partial(asyncio.to_thread, deployment.rabbitmq.ctl)
    printed, _ = await asyncio.gather(cli.ok(line), rabbitmqctl("add_user", user, "password"))
    await asyncio.gather(*(rabbitmqctl(*shlex.split(each)[1:]) for each in printed.splitlines()))
    url = URL(deployment.amqp_url).with_user(user).with_password("password")
    async with await aio_pika.connect(url) as connection:
        yield connection


async def publish(channel, exchange, key, **properties):
    target = await channel.get_exchange(exchange, ensure=False)
    await target.publish(aio_pika.Message(b"{}", **properties), key)


async def inbox(queue):
    arrived = asyncio.Queue()
    await queue.consume(arrived.put, no_ack=True)

    async def heard():
        return json.loads((await asyncio.wait_for(arrived.get(), SECONDS)).body)

    return heard


async def listen(channel, exchange, name=None):
    queue = await channel.declare_queue(name, exclusive=True)
    await queue.bind(exchange, "ItemAdded.#")
    return await inbox(queue)


async def read(channel, name):
    await (await channel.get_queue(name, ensure=False)).get(fail=False)


async def refused(connection, action, *arguments):
    with pytest.raises(ChannelAccessRefused):
        await action(await connection.channel(), *arguments)


async def test_a_broker_user_publishes_to_and_hears_its_own_tenant_and_no_other(own_cli, shared):
    own = own_cli.api.tenant
    other = (await shared.tenant(f"{own}-b")).tenant
    await own_cli.api.put("/queues/q")
    async with own_cli.api.channel() as theirs, broker_user(own_cli) as connection:
        await theirs.declare_queue(f"{other}.private", durable=True)
        channel = await connection.channel()
        ears = [await listen(channel, f"workyard.events.{own}", n) for n in (None, f"{own}.mine")]
        reply = await inbox(await channel.get_queue(_DIRECT_REPLY, ensure=False))
        await publish(channel, f"workyard.items.{own}", "q", reply_to=_DIRECT_REPLY)

        assert len((await reply())["ids"]) == 1
        assert [(await heard())["type"] for heard in ears] == ["ItemAdded"] * 2
        for exchange in (
            f"workyard.items.{other}",
            f"workyard.events.{own}",
            "workyard.private",
            "",
        ):
            await refused(connection, publish, exchange, topology.intake_queue(other))
        for exchange in (f"workyard.events.{other}", f"workyard.items.{own}", "workyard.private"):
            await refused(connection, listen, exchange)
        for queue in (f"{other}.private", topology.intake_queue(own)):
            await refused(connection, read, queue)


async def test_a_user_for_named_queues_publishes_to_no_other(own_cli):
    own = own_cli.api.tenant
    await own_cli.api.put("/queues/a.b")
    async with broker_user(own_cli, "--queue default/a.b --queue Finance/EU/c") as connection:
        channel = await connection.channel()
        heard = await listen(channel, f"workyard.events.{own}")
        for key in ("a.b", "Default/A.B", "finance/eu/c"):
            await publish(channel, f"workyard.items.{own}", key)

        assert (await heard())["type"] == "ItemAdded"
        for key in ("axb", "a.b2", "c", "other/a.b"):
            await refused(connection, publish, f"workyard.items.{own}", key)
        await refused(connection, aio_pika.Channel.declare_exchange, f"{own}.detour")


@pytest.mark.parametrize("tenant", ["workyard", "amq", "acme"])
async def test_no_name_of_a_tenant_reaches_our_own_or_the_brokers(tenant):
    declared = {"amq.default", "amq.topic", "amq.rabbitmq.trace"}

    class Recorder:
        async def remember(self, name, *_, **__):
            declared.add(name)

        exchange_declare = queue_declare = queue_bind = remember

    await topology.declare_services(Recorder())
    for each in (tenant, "other"):
        await topology.declare_tenant(Recorder(), each)
    patterns = commands(tenant, [], "user", "/", hears=True)[0][-3:]

    reached = [{name for name in declared if re.search(each, name)} for each in patterns]
    assert reached == [set(), {f"workyard.items.{tenant}"}, {f"workyard.events.{tenant}"}]
    assert bool(re.search(patterns[0], f"{tenant}.mine")) == (tenant != "amq")


def test_a_user_that_only_publishes_has_no_queue():
    assert commands("a", [], "u", "/", hears=False)[0][-3:] == [
        "^$",
        r"^(workyard\.items\.a)$",
        "^$",
    ]
