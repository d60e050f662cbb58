import pytest

from tests.triggers.support import prepare


@pytest.fixture
async def robot(yard):
    return await prepare(yard)


@pytest.fixture(params=["time", "queue"])
def kind(request):
    return request.param
