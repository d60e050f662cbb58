from tests.uipath.support import YEARLY

FILTERS = {
    "Reference eq 'O''Neil'": "2",
    "reference ne 'a'": "123",
    "Reference eq null": "3",
    "not (Reference eq 'a')": "123",
    "Reference in ('a', null)": "03",
    "Reference gt 'a'": "1",
    "startswith(Reference, 'a') and not endswith(Reference,'%')": "0",
    "contains(Reference, '%') eq false": "023",
    "Status eq 'New' or Status eq 'Failed' and Priority eq 'Low'": "012",
    "(Status eq 'New' or Status eq 'Failed') and Priority ne 'Low'": "023",
    "Status eq 'New' and Status eq 'Failed'": "",
    "ProcessingException/Type eq 'BusinessException'": "3",
    "ProcessingException/Reason eq 'no'": "3",
    "QueueDefinitionName eq 'INVOICES' and DueDate lt 2099-06-01T00:00:00.000Z": "0",
    "QueueDefinition/Name eq 'other' or Priority eq 'Low'": "1",
    "CreationTime ge 2020-01-01 and RetryNumber le 0": "0123",
    "contains(SpecificData, 'needle')": "1",
    "ReviewerUserId ne null": "",
    "Key eq 00000000-0000-0000-0000-000000000000": "",
    "Reference eq 'a'' or true --'": "",
}
REFUSED = [
    ({"filter": "tolower(Reference) eq 'a'"}, "tolower"),
    ({"filter": "indexof(Reference, 'a')"}, "indexof"),
    ({"filter": "RetryNumber add 1 eq 2"}, "add"),
    ({"filter": "Referense eq 'a'"}, "Did you mean 'Reference'"),
    ({"filter": "RowVersion eq 'a'"}, "RowVersion"),
    ({"filter": "Status eq 'Done'"}, "Status is one of"),
    ({"filter": "Status gt 'New'"}, "Status"),
    ({"filter": "Id eq 'a'"}, "whole number"),
    ({"filter": "Id eq 9999999999999999999"}, "whole number"),
    ({"filter": "CreationTime gt 2027-13-01"}, "2027-13-01"),
    ({"filter": "not " * 1000 + "Id eq 1"}, "nested"),
    ({"filter": " or ".join(["Id eq 1"] * 1400)}, "at most"),
    ({"orderby": "Key"}, "Key"),
    ({"select": "Analytics"}, "Analytics"),
    ({"expand": "Machine"}, "Machine"),
    ({"top": 1001}, "$top"),
    ({"skip": -1}, "$skip"),
    ({"search": "a"}, "$search"),
]


async def four_items(uipath):
    return [
        item["Id"]
        for item in (
            await uipath.add(Reference="a", DueDate="2099-01-01T00:00:00Z"),
            await uipath.add(Reference="a%", Priority="Low", SpecificContent={"x": "needle"}),
            await uipath.add(Reference="O'Neil", Priority="High"),
            await uipath.failed_item(),
        )
    ]


async def test_filters_choose_what_odata_says(uipath):
    ids = await four_items(uipath)
    found = {
        text: "".join(
            str(ids.index(each)) for each in await uipath.column("QueueItems", "Id", filter=text)
        )
        for text in FILTERS
    }
    assert found == FILTERS


async def test_lists_are_ordered_cut_counted_and_narrowed(uipath):
    ids = await four_items(uipath)
    page = await uipath.get(
        "QueueItems", orderby="Priority desc, Id desc", skip=1, top=2, select="id"
    )
    assert page == {"@odata.count": 4, "value": [{"Id": ids[3]}, {"Id": ids[0]}]}
    assert await uipath.get("QueueItems", top=0) == {"@odata.count": 4, "value": []}
    assert await uipath.get("QueueItems", skip=9, count="false") == {"value": []}


async def test_what_cannot_be_honoured_is_refused_by_name(uipath):
    for options, named in REFUSED:
        status, code, message = await uipath.refused("GET", "QueueItems", **options)
        assert (status, code) == (400, 1000), message
        assert named in message


async def test_a_page_is_never_silently_short(uipath, yard):
    for _ in range(2):
        await yard.post("/queues/invoices/items/batch", items=[{"payload": "x" * 1_000_000}] * 8)
    assert (await uipath.refused("GET", "QueueItems", top=16, select="Id"))[0] == 413
    first = await uipath.get("QueueItems", select="Id")
    rest = await uipath.get(first["@odata.nextLink"].partition("/odata/")[2])
    assert len({item["Id"] for item in first["value"] + rest["value"]}) == 16


async def test_both_kinds_of_trigger_are_one_list(uipath):
    for name in "dabc":
        kind = {"QueueDefinitionName": "invoices"} if name in "ac" else {"StartProcessCron": YEARLY}
        await uipath.post("ProcessSchedules", Name=name, ReleaseName="book", **kind)
    [queue], [release] = [
        await uipath.column(path, "Id") for path in ("QueueDefinitions", "Releases")
    ]

    async def names(**options):
        return "".join(
            await uipath.column("ProcessSchedules", "Name", **{"orderby": "Name"} | options)
        )

    assert await names(orderby="Name desc", skip=1, top=2) == "cb"
    assert await names(filter="QueueDefinitionId eq null") == "bd"
    assert await names(filter=f"QueueDefinitionId eq {queue} and ReleaseId eq {release}") == "ac"
    assert await names(filter="Enabled and not contains(StartProcessCron, '2099')") == "ac"
    assert (await uipath.get("ProcessSchedules", top=1))["@odata.count"] == 4
    assert (await uipath.refused("GET", "ProcessSchedules", orderby="Enabled"))[0] == 400
