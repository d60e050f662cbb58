import pytest

from tests.jobs.support import Robot, Triggers, define_machine, define_process


@pytest.fixture
async def book(yard):
    """The process that a start or a fire names unless it is told otherwise."""
    return await define_process(yard)


@pytest.fixture
async def robot(yard, book):
    """A host with one slot."""
    return Robot(yard, await define_machine(yard))


@pytest.fixture
async def triggers(yard, book):
    async with Triggers.of(yard) as triggers:
        yield triggers
