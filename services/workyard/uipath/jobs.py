"""Starting, stopping and reading jobs."""

from collections.abc import Sequence
from typing import Any, get_args

from workyard.contracts.addresses import path
from workyard.contracts.documents import decode
from workyard.contracts.errors import not_found
from workyard.contracts.jobs import Job, JobState, Process
from workyard.contracts.uipath import id_in, key_of
from workyard.uipath import reads, settings
from workyard.uipath.definitions import RELEASE, read_name
from workyard.uipath.directory import MACHINE, ROBOT
from workyard.uipath.endpoints import Endpoints
from workyard.uipath.entities import (
    AMENDED,
    Entity,
    Property,
    Shown,
    as_model,
    id_of,
    key,
    one_of,
    same,
    uuid_in,
)
from workyard.uipath.fields import Fields, as_text, choose, in_pascal, invalid, unsupported
from workyard.uipath.settings import Settings
from workyard.uipath.visit import Listed, Visit

endpoints = Endpoints()

_STOPS = frozendict({"SoftStop": "stop", "Kill": "kill", "1": "stop", "2": "kill"})


async def _add_folder(visit: Visit, jobs: Sequence[Job], shown: list[Shown]) -> None:
    for job, fields in zip(jobs, shown, strict=True):
        if folder_id := visit.folder_ids.get(job.folder):
            fields.update(OrganizationUnitId=folder_id, FolderKey=key_of("folder", folder_id))


JOB = Entity(
    "job",
    "/jobs",
    as_model(Job),
    {
        "Id": same("id"),
        "Key": key("job"),
        "ReleaseName": same("process"),
        "State": one_of("state", in_pascal(get_args(JobState))),
        "Info": Property(lambda job: job.reason),
        "CreationTime": same("created_at"),
        "StartTime": same("started_at"),
        "EndTime": same("ended_at"),
        "HostMachineName": same("host"),
        "StartingScheduleId": same("trigger_id"),
        "Source": Property(lambda job: job.trigger or "Manual"),
        "SpecificPriorityValue": same("priority"),
        "JobPriority": Property(lambda job: settings.priority_band(job.priority)),
        "InputArguments": Property(lambda job: as_text(job.arguments)),
        "OutputArguments": Property(lambda job: as_text(job.output)),
        "OrganizationUnitId": AMENDED,
        "OrganizationUnitFullyQualifiedName": Property(lambda job: job.folder),
        "FolderKey": AMENDED,
    },
    paths={"Release/Name": same("process"), "Release/ProcessKey": same("process")},
    expansions={"Release": id_of(RELEASE, "process"), "Robot": id_of(ROBOT, "account")},
    amend=_add_folder,
)


async def _find(visit: Visit, id: int) -> Job:
    job = JOB.read(await visit.call("GET", path("jobs", id)))
    visit.folder = job.folder
    return job


endpoints.readable("Jobs", JOB, _find)


@endpoints.on("GET", "Jobs/~GetByKey(identifier={key})")
async def get_by_key(visit: Visit, key: str) -> Shown:
    wanted = uuid_in("identifier", key.strip("'"))
    if not (job_id := id_in("job", wanted)):
        raise not_found("job", str(wanted))
    return await reads.single(visit, JOB, await _find(visit, job_id))


async def target_of(visit: Visit, start: Fields) -> Settings:
    robots = settings.robots(start)
    machines = await _names(visit, MACHINE, [robot.machine_id for robot in robots])
    accounts = await _names(visit, ROBOT, [robot.robot_id for robot in robots])
    return settings.target(
        [r._replace(machine=machines[r.machine_id], account=accounts[r.robot_id]) for r in robots]
    )


async def _names(
    visit: Visit, entity: Entity[Any], ids: list[int | None]
) -> dict[int | None, str | None]:
    wanted = [each for each in ids if each]
    names = {row.id: row.name for row in await entity.having(visit, "id", wanted)}
    if unknown := set(wanted) - names.keys():
        raise not_found(entity.noun, min(unknown))
    return {None: None, **names}


async def release_of(visit: Visit, start: Fields) -> Process:
    if release_key := start.text("ReleaseKey"):
        release_id = id_in("process", uuid_in("ReleaseKey", release_key))
        if not release_id:
            raise not_found("release", release_key)
        return await RELEASE.with_id(visit, release_id)
    if "ReleaseName" in start:
        name = read_name(start, "ReleaseName")
        return RELEASE.read(await visit.call("GET", path("processes", name)))
    raise invalid("ReleaseKey or ReleaseName is required.")


def check_runtime(start: Fields, process: Process) -> None:
    runtime = start.text("RuntimeType")
    if runtime and runtime.lower() != process.runtime.replace("_", ""):
        raise unsupported(f"a RuntimeType other than the process's, which is {process.runtime}")


@endpoints.on("POST", "Jobs/~StartJobs", 201)
async def start_jobs(visit: Visit) -> Shown:
    start = (await visit.body()).part("startInfo")
    start.refuse(*settings.UNSUPPORTED_IN_START)
    if (start.text("Strategy") or "").lower() == "all":
        raise unsupported("the Strategy All: give JobsCount, RobotIds or MachineRobots")
    process = await release_of(visit, start)
    check_runtime(start, process)
    count = start.get("JobsCount", int) or start.get("NoOfRobots", int) or 1
    if not start.in_use(["RobotIds", "MachineRobots"]):
        wants_none = start.get("JobsCount", int) == 0 and not start.get("NoOfRobots", int)
        if wants_none or (start.text("Strategy") or "").lower() == "specific":
            raise invalid("This would start no job: give a JobsCount above 0, or name robots.")
    wanted = settings.of_start(start) | {"count": count, "target": await target_of(visit, start)}
    started = decode(await visit.once(path("processes", process.name, "jobs"), wanted), Listed)
    jobs = await JOB.show(visit, [JOB.read(job) for job in started.items])
    return {"@odata.count": len(jobs), "value": jobs}


@endpoints.on("POST", "Jobs/~StopJobs")
async def stop_jobs(visit: Visit) -> Shown:
    body = await visit.body()
    return await _stop(visit, body, body.need("jobIds", list[int]))


@endpoints.on("POST", "Jobs({id})/~StopJob")
async def stop_job(visit: Visit, id: int) -> Shown:
    return await _stop(visit, await visit.body(), [id])


async def _stop(visit: Visit, body: Fields, ids: list[int]) -> Shown:
    action = choose("strategy", str(body.need("strategy", object)), _STOPS)
    for job_id in dict.fromkeys(ids):
        await visit.call("POST", path("jobs", job_id, action))
    return {}


@endpoints.on("POST", "Jobs/~RestartJob")
async def restart_job(visit: Visit) -> Shown:
    job_id = (await visit.body()).need("jobId", int)
    return await JOB.show_one(
        visit, JOB.read(await visit.once(path("jobs", job_id, "restart"), {}))
    )
