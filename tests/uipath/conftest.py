import pytest

from tests.uipath.support import Orchestrator


@pytest.fixture
async def uipath(yard):
    """In a new folder that has the queue `invoices` and the process `book`."""
    await yard.put("/queues/invoices")
    await yard.put("/processes/book", command=["true"])
    return Orchestrator(yard)
