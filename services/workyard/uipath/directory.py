"""Folders, users, robots and machines."""

from workyard.contracts import limits
from workyard.contracts.directory import Folder, User
from workyard.contracts.filters import Comparison
from workyard.contracts.jobs import Account, Machine
from workyard.uipath import reads
from workyard.uipath.endpoints import Endpoints
from workyard.uipath.entities import Entity, Property, Shown, as_model, of_definition, same
from workyard.uipath.visit import Visit

endpoints = Endpoints()

FOLDER = Entity(
    "folder",
    "/folders",
    as_model(Folder),
    {
        **of_definition("folder"),
        "DisplayName": same("name"),
        "FullyQualifiedName": same("name"),
        "Description": same("description"),
    },
)
USER = Entity("user", "/users", as_model(User), {**of_definition("user"), "UserName": same("name")})
ROBOT = Entity(
    "robot",
    "/accounts",
    as_model(Account),
    {**of_definition("account"), "Username": Property(lambda row: row.os_user or row.name)},
)
MACHINE = Entity("machine", "/machines", as_model(Machine), of_definition("machine"))

endpoints.readable("Folders", FOLDER)
# A target names robots and machines by their ids, which can be learnt only here.
endpoints.readable("Robots", ROBOT)
endpoints.readable("Machines", MACHINE)


@endpoints.on("GET", "QueueItems/~GetReviewers")
async def list_reviewers(visit: Visit) -> Shown:
    return await reads.listing(visit, USER)


@endpoints.on("GET", "/api/FoldersNavigation/GetFoldersForCurrentUser")
async def search_folders(visit: Visit) -> Shown:
    options = reads.Options(visit, ("searchText", "skip", "take"))
    page = await options.fetch(
        FOLDER,
        Comparison("name", "contains", options.given.get("searchtext", "")),
        skip=options.number("skip", 0),
        top=options.number("take", limits.PAGE_ITEMS, most=limits.PAGE_ITEMS),
    )
    folders = await FOLDER.show(visit, [FOLDER.read(row) for row in page.items])
    return {"PageItems": folders, "Count": page.total}
