from tests.jobs.support import define_accounts, define_machine
from tests.support.api import unique
from tests.uipath.support import YEARLY

START = "Jobs/~StartJobs"


async def test_a_queue_keeps_the_settings_that_uipath_lacks(uipath, yard):
    schema = '{"type":"object"}'
    queue = await uipath.post(
        "QueueDefinitions",
        Name="q",
        MaxNumberOfRetries=3,
        SlaInMinutes=5,
        SpecificDataJsonSchema=schema,
    )
    assert (queue["MaxNumberOfRetries"], queue["SpecificDataJsonSchema"]) == (0, schema)
    assert (await uipath.refused("POST", "QueueDefinitions", {"Name": "Q"}))[:2] == (409, 1001)
    await yard.put("/queues/q", retry_delay=7, paused=True)
    path = f"QueueDefinitions({queue['Id']})"
    await uipath.ok(
        "PUT", path, queue | {"AcceptAutomaticallyRetry": True, "MaxNumberOfRetries": 3}
    )
    wanted = {"max_retries": 3, "sla": 300, "retry_delay": 7, "paused": True}
    assert wanted.items() <= (await yard.get("/queues/q")).items()
    for change in ({"Name": "renamed"}, {"Encrypted": True}):
        assert next(iter(change)) in (await uipath.refused("PUT", path, queue | change))[2]
    await uipath.ok("DELETE", path)
    assert (await uipath.refused("GET", path))[:2] == (404, 1002)


async def test_a_trigger_sent_back_unchanged_stays_as_it_is(uipath, yard):
    [account] = await define_accounts(yard, 1)
    machine, calendar = await define_machine(yard, accounts=[account]), unique("calendar")
    await yard.put(f"/calendars/{calendar}", time_zone="Europe/Brussels", dates=["2030-01-01"])
    await yard.put(
        "/time-triggers/t",
        process="book",
        cron=YEARLY,
        count=2,
        time_zone="Europe/Brussels",
        calendar=calendar,
        target={"machine": machine, "account": account},
        arguments={"a": 1},
        priority=70,
        stop_after=90,
        kill_after=5,
        on_misfire="skip",
        cron_details="{}",
    )
    before = [await yard.get(path) for path in ("/time-triggers/t", f"/calendars/{calendar}")]
    [trigger] = (await uipath.get("ProcessSchedules"))["value"]
    assert (trigger["TimeZoneId"], trigger["JobPriority"]) == ("Romance Standard Time", "High")
    await uipath.ok("PUT", f"ProcessSchedules({trigger['Id']})", trigger)
    path = f"Calendars({trigger['CalendarId']})"
    await uipath.ok("PUT", path, await uipath.get(path))
    assert before == [
        await yard.get(path) for path in ("/time-triggers/t", f"/calendars/{calendar}")
    ]


async def test_a_triggers_settings_are_translated_or_refused(uipath, yard):
    trigger = {"Name": "t", "ReleaseName": "book", "StartProcessCron": YEARLY}
    for more in ({"StartStrategy": -1}, {"RuntimeType": "Testing"}, {"ResumeOnSameContext": True}):
        refusal = await uipath.refused("POST", "ProcessSchedules", trigger | more)
        assert next(iter(more)) in refusal[2]
    more = {"StopStrategy": "Kill", "StopProcessExpression": "60", "KillProcessExpression": ""}
    made = await uipath.post("ProcessSchedules", **trigger, **more, JobPriority="Low")
    assert more.items() <= made.items()
    ours = await yard.get("/time-triggers/t")
    assert (ours["stop_after"], ours["kill_after"], ours["priority"]) == (60, 0.001, 25)


async def test_an_excluded_date_is_a_midnight(uipath):
    calendar = {"Name": unique("calendar"), "TimeZoneId": "Tokyo Standard Time"}
    noon = calendar | {"ExcludedDates": ["2030-01-01T03:00:00Z"]}
    assert "midnight" in (await uipath.refused("POST", "Calendars", noon))[2]
    dates = ["2029-12-31T19:00:00-05:00", "2030-05-04T15:00:00Z"]
    made = await uipath.post("Calendars", **calendar, ExcludedDates=dates)
    assert made["ExcludedDates"] == ["2030-01-01T00:00:00Z", "2030-05-05T00:00:00Z"]


async def test_jobs_start_on_the_robots_that_are_named(uipath, yard):
    accounts = await define_accounts(yard, 2)
    await define_machine(yard, accounts=accounts)
    robots = await uipath.column("Robots", "Id", filter=f"Name in {tuple(accounts)}")
    [key] = await uipath.column("Releases", "Key", filter="ProcessKey eq 'book'")
    start = {
        "ReleaseKey": key,
        "RobotIds": robots,
        "JobsCount": 0,
        "InputArguments": '{"n": 1e400}',
    }
    reply = await uipath.call("POST", START, {"startInfo": start})
    first, second = reply.json["value"]
    assert (reply.status, first["State"], first["InputArguments"]) == (
        201,
        "Pending",
        '{"n":1e400}',
    )
    assert [
        robot["Name"] for robot in await uipath.column("Jobs", "Robot", expand="Robot")
    ] == accounts
    await uipath.post(f"Jobs({second['Id']})/~StopJob", strategy="Kill")
    assert await uipath.column("Jobs", "State", orderby="State desc") == ["Stopped", "Pending"]
    for more in ({"Strategy": "All"}, {"InputFile": key}):
        assert (
            next(iter(more))
            in (await uipath.refused("POST", START, {"startInfo": start | more}))[2]
        )
