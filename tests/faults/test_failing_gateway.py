import asyncio

from workyard.gateway import proxy
from workyard.kit import logs


async def test_a_gateway_that_is_going_down_asks_for_a_retry():
    async with proxy.open_session() as session:
        forward = proxy.Proxy(session, None, "item-state")
    arrived, sent = asyncio.Queue(), asyncio.Queue()
    arrived.put_nowait({"type": "http.request"})
    scope = {"type": "http", "method": "GET", "headers": [], "raw_path": b"/", "query_string": b""}
    await forward(scope, arrived.get, sent.put)
    assert sent.get_nowait()["status"] == 503


def test_the_log_names_the_exception_inside_a_group():
    group = ExceptionGroup("outer", [ExceptionGroup("inner", [KeyError()])])
    assert logs._safe_traceback(None, "error", {"exc_info": group})["exception"] == "KeyError"
