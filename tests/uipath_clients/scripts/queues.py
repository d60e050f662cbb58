import asyncio
import json
from datetime import UTC, datetime

from uipath.platform import UiPath
from uipath.platform.errors import EnrichedException
from uipath.platform.orchestrator import CommitType, QueueItem, TransactionItemResult

sdk = UiPath()
LATER = datetime(2099, 1, 1, tzinfo=UTC)


async def exercise(queue, call):
    item = QueueItem(reference="A", priority="High", specific_content={"n": 1}, due_date=LATER)
    added = await call("create_item", item, queue)
    assert (added["Status"], added["Priority"], added["Reference"]) == ("New", "High", "A")
    try:
        await call("create_item", item, queue)
        refusal = None
    except EnrichedException as error:
        refusal = error.status_code, json.loads(error.response_content)["errorCode"]
    assert refusal == (409, 1016)

    rows = [{"Reference": name, "SpecificContent": {}} for name in "ABC"]
    reply = await call("create_items", rows, queue, CommitType.ALL_OR_NOTHING)
    assert [row["ErrorCode"] for row in reply["FailedItems"]] == ["DuplicateReference"]
    assert (await call("create_items", rows[1:], queue, CommitType.ALL_OR_NOTHING))["Success"]

    results = [
        TransactionItemResult(is_successful=True, output={"booked": True}),
        {
            "IsSuccessful": False,
            "ProcessingException": {"Type": "BusinessException", "Reason": "no"},
        },
        TransactionItemResult(is_successful=False, defer_date=LATER),
    ]
    for result in results:
        taken = await call("create_transaction_item", {}, queue)
        await call("update_progress_of_transaction_item", str(taken["Id"]), "half")
        await call("complete_transaction_item", str(taken["Id"]), result)
    own = {"Reference": "D", "SpecificContent": {"n": 4}}
    await call("create_transaction_item", own, queue, no_robot=True)

    items = (await call("list_items", queue))["value"]
    assert [each["Status"] for each in items] == ["Successful", "Failed", "New", "InProgress"]
    assert (items[0]["SpecificContent"], items[0]["Output"]) == ({"n": 1}, {"booked": True})


called = set()


async def blocking(name, *arguments, **named):
    called.add(name)
    return getattr(sdk.queues, name)(*arguments, **named)


async def asynchronous(name, *arguments, **named):
    return await (await blocking(f"{name}_async", *arguments, **named))


asyncio.run(exercise("blocking", blocking))
asyncio.run(exercise("asynchronous", asynchronous))
offered = {name for name in vars(type(sdk.queues)) if not name.startswith("_")}
assert offered - called == {"custom_headers"}, offered - called
