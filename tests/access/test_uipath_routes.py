from tests.access.walker import read_table, walk
from tests.access.world import NAME, comment_for
from tests.support.api import unique
from tests.uipath.support import YEARLY, Orchestrator
from workyard.contracts.uipath import key_of
from workyard.uipath.view import ENDPOINTS

# The columns are those of the table in test_routes.py, and so is each row's meaning.
TABLE = read_table("""
GET    /api/FoldersNavigation/GetFoldersForCurrentUser   AORV 200 200
GET    Folders                                           AORV 200 200
GET    Folders({id})                                     AORV 404 404
GET    Robots                                            AORV 200 200
GET    Robots({id})                                      AORV 404 200
GET    Machines                                          AORV 200 200
GET    Machines({id})                                    AORV 404 200
GET    Releases                                          AORV 200 403
GET    Releases({id})                                    AORV 404 403

GET    ProcessSchedules                                  AORV 200 403
POST   ProcessSchedules                                  AO   404 403
GET    ProcessSchedules({id})                            AORV 404 403
PUT    ProcessSchedules({id})                            AO   404 403
DELETE ProcessSchedules({id})                            AO   404 403
POST   ProcessSchedules/~SetEnabled                      AO   404 403
GET    Calendars                                         AORV 200 200
POST   Calendars                                         AO   201 403
GET    Calendars({id})                                   AORV 404 200
PUT    Calendars({id})                                   AO   404 403
DELETE Calendars({id})                                   AO   404 403

GET    QueueItems                                        AORV 200 403
GET    QueueItems({id})                                  AORV 404 404
PUT    QueueItems({id})                                  AOR  404 404
DELETE QueueItems({id})                                  AO   404 404
GET    QueueItems({id})/^GetItemProcessingHistory        AORV 404 404
POST   QueueItems({id})/^SetTransactionProgress          AOW  404 404
POST   Queues({id})/^SetTransactionResult                AOW  404 404
POST   Queues/^AddQueueItem                              AOPW 404 403
POST   Queues/^BulkAddQueueItems                         AOPW 404 403
POST   Queues/^StartTransaction                          AOW  404 403
GET    QueueItems/~GetReviewers                          AORV 200 200
POST   QueueItems/^SetItemReviewer                       AO   404 200
POST   QueueItems/^UnsetItemReviewer                     AO   200 200
POST   QueueItems/^SetItemReviewStatus                   AOR  200 200
POST   QueueItems/^DeleteBulk                            AO   200 200
GET    QueueItemEvents                                   AORV 200 403
GET    QueueItemEvents({id})                             AORV 404 403
GET    QueueItemEvents/~GetQueueItemEventsHistory(queueItemId={id})     AORV 404 404
GET    QueueItemComments/~GetQueueItemCommentsHistory(queueItemId={id}) AORV 404 404
GET    QueueItemComments                                 AORV 200 403
POST   QueueItemComments                                 AOR  404 404
GET    QueueItemComments({id})                           AORV 404 404
PUT    QueueItemComments({id})                           AOR  404 404
DELETE QueueItemComments({id})                           AOR  404 404
GET    QueueDefinitions                                  AORV 200 403
POST   QueueDefinitions                                  A    201 403
GET    QueueDefinitions({id})                            AORV 404 403
PUT    QueueDefinitions({id})                            A    404 403
DELETE QueueDefinitions({id})                            A    404 403

GET    Jobs                                              AORV 200 403
GET    Jobs({id})                                        AORV 404 404
GET    Jobs/~GetByKey(identifier={key})                  AORV 404 404
POST   Jobs/~StartJobs                                   AO   404 403
POST   Jobs/~StopJobs                                    AO   404 404
POST   Jobs({id})/~StopJob                               AO   404 404
POST   Jobs/~RestartJob                                  AO   404 404
""")
LOGINS = {"/identity_/connect/token", "/identity/connect/token", "/api/Account/Authenticate"}


def test_the_table_has_every_route_of_uipaths_api():
    assert {each.template for each in ENDPOINTS if not each.needs_key} == LOGINS
    served = {(each.method, each.template) for each in ENDPOINTS if each.needs_key}
    assert served == {(row.method, row.path) for row in TABLE}


async def ids_in(world):
    named = {"Folders": "folders", "Robots": "accounts", "Machines": "machines"}
    named |= {"Releases": "processes", "ProcessSchedules": "time-triggers"}
    named |= {"Calendars": "calendars", "QueueDefinitions": "queues", "Users": "users"}
    ids = {name: (await world.admin.get(f"/{path}/{NAME}"))["id"] for name, path in named.items()}
    event = (await world.admin.all("/items/history"))[0]
    return ids | {"Jobs": world.ids["jobs"], "QueueItemEvents": event["id"]}


def body_for(row, ids, item):
    """Unknown fields are ignored, so one body suits every call."""
    return {
        "Name": unique("new") if row.method == "POST" else NAME,
        "ReleaseName": NAME,
        "StartProcessCron": YEARLY,
        "scheduleIds": [ids["ProcessSchedules"]],
        "enabled": True,
        "itemData": {"Name": NAME},
        "transactionData": {"Name": NAME},
        "queueName": NAME,
        "transactionResult": {"IsSuccessful": True},
        "progress": "p" if "Progress" in row.path else None,
        "queueItems": [{"Id": item}],
        "userId": ids["Users"],
        "status": "InReview",
        "QueueItemId": item,
        "Text": "t",
        "startInfo": {"ReleaseName": NAME},
        "jobIds": [ids["Jobs"]],
        "jobId": ids["Jobs"],
        "strategy": "SoftStop",
    }


async def test_every_caller_gets_the_answer_in_the_table(world):
    ids, item = await ids_in(world), world.ids["items"]

    async def send(api, row):
        collection, has_id, _ = row.path.partition("({id})")
        thing = ids.get(collection, item) if has_id else item
        if has_id and collection == "QueueItemComments":
            thing = await comment_for(world, api)
        path = row.path.format(id=thing, key=key_of("job", ids["Jobs"]))
        body = body_for(row, ids, item) if row.method in ("POST", "PUT") else None
        return await Orchestrator(api, headers={}).call(row.method, path, body)

    wrong = await walk(world, TABLE, send)
    assert not wrong, "\n".join(wrong)


async def test_ids_in_a_body_or_a_header_reach_nothing_from_outside(world):
    item = {"Id": world.ids["items"]}
    before = await world.admin.get(f"/items/{item['Id']}")
    folder = {"X-UIPATH-OrganizationUnitId": str((await world.admin.get("/folders/default"))["id"])}
    for outsider, status in (("other tenant", 400), ("other folder", 403)):
        api = world.callers[outsider]
        assert (await Orchestrator(api, headers=folder).call("GET", "QueueItems")).status == status
        for action in ("UnsetItemReviewer", "SetItemReviewStatus", "DeleteBulk"):
            reply = await Orchestrator(api, headers={}).post(
                f"QueueItems/^{action}", queueItems=[item], status="Retried"
            )
            assert reply == {"Success": False, "FailedItems": [item["Id"]]}
    assert await world.admin.get(f"/items/{item['Id']}") == before
