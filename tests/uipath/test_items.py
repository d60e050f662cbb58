import uuid
from decimal import Decimal

import pytest

from tests.support.api import unique
from tests.uipath.support import Orchestrator

ADD, BULK = "Queues/^AddQueueItem", "Queues/^BulkAddQueueItems"


async def test_an_item_goes_from_add_to_result(uipath):
    added = await uipath.add(
        specificcontent={"n": 1}, Priority="high", DueDate="2099-01-01T08:00:00"
    )
    assert (added["Status"], added["Priority"]) == ("New", "High")
    assert added["DueDate"] == "2099-01-01T08:00:00Z"
    item = await uipath.start()
    assert (item["Key"], item["Status"]) == (added["Key"], "InProgress")
    [queue_id] = await uipath.column("QueueDefinitions", "Id")
    assert added["QueueDefinitionId"] == item["QueueDefinitionId"] == queue_id
    await uipath.post(f"QueueItems({item['Id']})/^SetTransactionProgress", progress="half")
    for _ in range(2):
        reply = await uipath.report(item, IsSuccessful=True, Output={"ok": True}, Progress="all")
        assert reply.json == {}
    assert (await uipath.report(item, IsSuccessful=False)).status == 409
    done = await uipath.get(f"QueueItems({item['Id']})", expand="Robot,QueueDefinition")
    assert (done["Status"], done["Progress"]) == ("Successful", "all")
    assert (done["Output"], done["OutputData"]) == ({"ok": True}, '{"ok": true}')
    assert (done["Robot"]["Name"], done["QueueDefinition"]["Name"]) == ("admin", "invoices")
    assert await uipath.start() is None


async def test_payloads_stay_exact_apart_from_odata_annotations(uipath):
    content = '{"a@odata.type":"#Decimal","a":0.10000000000000000001,"b":[{"c@odata.type":"x"}]}'
    await uipath.ok("POST", ADD, '{"itemData":{"Name":"invoices","SpecificContent":%s}}' % content)
    [item] = (await uipath.call("GET", "QueueItems")).exact["value"]
    assert item["SpecificContent"] == {"a": Decimal("0.10000000000000000001"), "b": [{}]}


async def test_references_have_uipaths_error_codes(uipath, yard):
    await yard.put("/queues/invoices", unique_reference=True)
    await uipath.add(Reference="A")
    for item, expected in [({"Reference": "A"}, (409, 1016)), ({}, (400, 1850))]:
        refusal = await uipath.refused("POST", ADD, {"itemData": {"Name": "invoices"} | item})
        assert refusal[:2] == expected
    assert (await uipath.refused("POST", ADD, {"itemData": {"Name": "other"}}))[:2] == (404, 1002)


@pytest.mark.parametrize(
    ("commit", "kept", "failed"),
    [
        ("AllOrNothing", "", [2, 3]),
        ("StopOnFirstFailure", "A", [2]),
        ("ProcessAllIndependently", "AC", [2, 3]),
    ],
)
async def test_commit_types_treat_every_bad_row_alike(uipath, yard, commit, kept, failed):
    await yard.put("/queues/invoices", unique_reference=True)
    rows = [
        {"Reference": "A"},
        {"Reference": "B", "Priority": "Top"},
        {"Reference": "A"},
        {"Reference": "C"},
    ]
    reply = await uipath.post(BULK, queueName="invoices", commitType=commit, queueItems=rows)
    assert not reply["Success"]
    assert [row["Ordinal"] for row in reply["FailedItems"]] == failed
    assert "Priority is one of" in reply["FailedItems"][0]["ErrorMessage"]
    assert all(row["ErrorCode"] == "DuplicateReference" for row in reply["FailedItems"][1:])
    assert await uipath.column("QueueItems", "Reference") == list(kept)


async def test_a_transaction_is_chosen_by_reference_and_can_be_postponed(uipath):
    for reference in ("A-1", "B-1"):
        await uipath.add(Reference=reference)
    assert await uipath.start(Reference="B") is None
    item = await uipath.start(Reference="B", ReferenceFilterOption="StartsWith")
    await uipath.report(item, IsSuccessful=False, DeferDate="2099-01-01T00:00:00Z")
    item = await uipath.get(f"QueueItems({item['Id']})")
    assert (item["Reference"], item["Status"], item["DeferDate"][:4]) == ("B-1", "New", "2099")


async def test_only_the_key_that_started_a_transaction_can_end_it(uipath, yard):
    first, second = [Orchestrator(await yard.with_key("worker")) for _ in range(2)]
    item = await first.start(SpecificContent={})
    assert (await second.report(item, IsSuccessful=True)).status == 409
    assert (await first.report(item, IsSuccessful=True)).status == 200


async def test_a_result_with_analytics_is_recorded_before_they_are_refused(uipath):
    item = await uipath.start(SpecificContent={})
    reply = await uipath.report(item, IsSuccessful=True, Analytics={"a": 1})
    assert reply.status == 400
    assert "recorded, but without Analytics" in reply.text
    assert await uipath.column("QueueItems", "Status") == ["Successful"]


async def test_a_repeat_with_a_key_or_an_idempotency_key_adds_nothing(uipath, yard):
    key = str(uuid.uuid4())
    headers = {"X-UIPATH-FolderPath": yard.folder, "Idempotency-Key": unique("request")}
    for _ in range(2):
        assert (await uipath.add(Key=key))["Key"] == key
        await Orchestrator(yard, headers=headers).add()
    assert (await uipath.get("QueueItems"))["@odata.count"] == 2
    assert await uipath.column("QueueItems", "Key", filter=f"Key eq {key}") == [key]


async def test_retries_share_their_key_and_their_history(uipath, yard):
    first = await uipath.failed_item("ApplicationException")
    await uipath.report(second := await uipath.start(), IsSuccessful=False)
    await uipath.post(
        "QueueItems/^SetItemReviewStatus",
        queueItems=[second | {"RowVersion": None}],
        status="Retried",
    )
    await uipath.add()
    chain = (await uipath.get(f"QueueItems({first['Id']})/^GetItemProcessingHistory()"))["value"]
    assert [(each["AncestorId"], each["ManualAncestorId"]) for each in chain] == [
        (None, None),
        (first["Id"], None),
        (second["Id"], second["Id"]),
    ]
    keys = await uipath.column("QueueItems", "UniqueKey", filter=f"Key eq '{first['Key']}'")
    assert keys == [each["UniqueKey"] for each in chain]
    assert len(set(keys)) == 3
    path = f"QueueItemEvents/~GetQueueItemEventsHistory(queueItemId={second['Id']})"
    events = (await uipath.get(path, filter="Action in ('Create', 'Retry')"))["value"]
    assert [(each["Action"], each["Status"]) for each in events] == [
        ("Create", "InProgress"),
        ("Create", "New"),
        ("Retry", "Retried"),
        ("Create", "New"),
    ]
    assert await uipath.get(f"QueueItemEvents({events[2]['Id']})") == events[2]


async def test_a_review_needs_the_current_row_version(uipath, yard):
    await yard.with_key("reviewer", user=(name := unique("rita")))
    [user] = await uipath.column("QueueItems/~GetReviewers()", "Id", filter=f"UserName eq '{name}'")
    stale = await uipath.failed_item()
    assert stale["ProcessingException"]["Type"] == "BusinessException"
    assert (await uipath.post("QueueItems/^SetItemReviewer", queueItems=[stale], userId=user))[
        "Success"
    ]
    reply = await uipath.post("QueueItems/^UnsetItemReviewer", queueItems=[stale])
    assert reply == {"Success": False, "FailedItems": [stale["Id"]]}
    [item] = (
        await uipath.get("QueueItems", filter=f"ReviewerUserId eq {user}", expand="ReviewerUser")
    )["value"]
    assert (item["ReviewerUserId"], item["ReviewerUser"]["UserName"]) == (user, name)
    await uipath.post("QueueItems/^SetItemReviewStatus", queueItems=[item], status="InReview")
    assert await uipath.column("QueueItems", "ReviewStatus") == ["InReview"]


async def test_items_are_changed_and_deleted(uipath):
    new, failed = await uipath.add(DueDate="2099-01-01T00:00:00Z"), await uipath.failed_item()
    changed = await uipath.ok(
        "PUT", f"QueueItems({new['Id']})", new | {"Priority": "Low", "DueDate": None}
    )
    assert (changed["Priority"], changed["DueDate"]) == ("Low", None)
    path = f"QueueItems({failed['Id']})"
    assert (await uipath.ok("PUT", path, failed | {"SpecificContent": {"n": 2}}))[
        "SpecificContent"
    ] == {"n": 2}
    assert "Reference" in (await uipath.refused("PUT", path, {"Reference": "other"}))[2]
    assert (await uipath.call("DELETE", path)).status == 204
    reply = await uipath.post("QueueItems/^DeleteBulk", queueItems=[changed, {"Id": 10**15}])
    assert reply["FailedItems"] == [10**15]
    assert await uipath.column("QueueItems", "Status") == ["Deleted", "Deleted"]


async def test_only_its_author_changes_a_comment(uipath, yard):
    item, author = await uipath.add(), Orchestrator(await yard.with_key("reviewer"))
    comment = await author.post("QueueItemComments", QueueItemId=item["Id"], Text="first")
    path = f"QueueItemComments({comment['Id']})"
    assert (await uipath.refused("PUT", path, {"Text": "forged"}))[0] == 403
    assert (await Orchestrator(await yard.with_key("operator")).refused("DELETE", path))[0] == 403
    await author.ok("PUT", path, {"Text": "second"})
    history = f"QueueItemComments/~GetQueueItemCommentsHistory(queueItemId={item['Id']})"
    assert await uipath.column(history, "Text") == ["second"]
    await uipath.ok("DELETE", path)
    assert await uipath.column("QueueItemComments", "Text") == []


async def test_a_known_key_starts_no_second_transaction(uipath):
    body = {
        "transactionData": {"Name": "invoices", "SpecificContent": {}, "Key": str(uuid.uuid4())}
    }
    replies = [await uipath.call("POST", "Queues/^StartTransaction", body) for _ in range(2)]
    assert [reply.status for reply in replies] == [200, 409]


async def test_an_empty_exception_does_not_turn_a_postponement_into_a_failure(uipath):
    await uipath.add()
    item, empty = await uipath.start(), {"Reason": None}
    await uipath.report(item, DeferDate="2099-01-01T00:00:00Z", ProcessingException=empty)
    assert await uipath.column("QueueItems", "Status") == ["New"]


async def test_a_stale_row_version_changes_nothing_whatever_the_folder(uipath):
    item = await uipath.add()
    stale = {"Id": item["Id"], "RowVersion": "AAAA"}
    elsewhere = Orchestrator(uipath.api, headers={})
    await elsewhere.ok("POST", "QueueItems/^DeleteBulk", {"queueItems": [stale]})
    reply = await uipath.call("PUT", f"QueueItems({item['Id']})", stale | {"Priority": "Low"})
    assert (reply.status, await uipath.column("QueueItems", "Status")) == (409, ["New"])


async def test_a_put_that_omits_unique_references_keeps_them(uipath):
    queue = await uipath.api.put("/queues/invoices", unique_reference=True)
    await uipath.ok("PUT", f"QueueDefinitions({queue['id']})", {"Name": "invoices"})
    assert (await uipath.api.get("/queues/invoices"))["unique_reference"]
