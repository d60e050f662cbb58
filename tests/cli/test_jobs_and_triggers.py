import sys

from tests.jobs.support import Robot, define_machine, define_process
from tests.support.deployment import clean_environment

SCRIPT = "import sys; print('\\x1b[31mred\\x1b[0m \\x1b]0;title\\x07'); sys.exit(int(sys.argv[1]))"


async def test_waiting_for_a_job_fails_unless_it_is_successful(own_cli, shared):
    api = own_cli.api
    await api.put("/machines/pool")
    for code in "01":
        await api.put(f"/processes/exit-{code}", command=[sys.executable, "-c", SCRIPT, code])
    env = clean_environment(url=shared.url, key=(await api.with_key("runner")).key)
    runner = await shared.run(["runner", "--machine", "pool"], env).start()

    [job] = await own_cli.json("jobs start exit-0 --wait")
    said = await own_cli.fails("jobs start exit-1 --wait")
    assert "exited with code 1" in said
    assert "jobs log" in said
    assert "waits for" not in said
    await api.put("/processes/silent", command=["false"])
    assert "jobs log" not in await own_cli.fails("jobs start silent --wait")
    assert (await own_cli.json(f"jobs restart {job['id']} --wait"))["restart_of"] == job["id"]
    assert await own_cli.ok(f"jobs log {job['id']} --follow") == "red \\x1b]0;title\\x07\n"
    assert "\x1b[31m" in await own_cli.ok(f"jobs log {job['id']} --raw")
    assert "is successful" in await own_cli.ok(f"jobs wait {job['id']}")
    assert len(await own_cli.json("machines hosts")) == 1
    await runner.stop()


async def test_restarting_a_job_that_had_succeeded_takes_force(cli):
    await define_process(cli.api)
    robot = Robot(cli.api, await define_machine(cli.api))
    await cli.ok("jobs start book")
    [job_id] = await robot.take()
    await robot.restarted().poll()
    await robot.finish(job_id)

    assert "with force" in await cli.fails(f"jobs restart {job_id}")
    assert (await cli.json(f"jobs restart {job_id} --force"))["restart_of"] == job_id


async def test_status_shows_what_waits_and_why(own_cli):
    api = own_cli.api
    await api.put("/machines/pool")
    await api.put("/queues/invoices", paused=True)
    await api.put("/processes/book", command=["book"])
    await api.put("/time-triggers/leap", process="book", cron="0 0 9 29 2 ?", time_zone="Japan")
    assert "Launched 1 job" in await own_cli.ok("triggers run leap")

    assert "02-29 09:00:00 JST" in await own_cli.ok("triggers explain leap")
    screen = await own_cli.ok("status")
    [job] = await own_cli.json("jobs list --state pending")
    for part in ("queue-monitor", "paused", job["reason"], "Hosts: none", "02-29 09:00:00 JST"):
        assert part in screen
    assert "is stopped" in await own_cli.ok(f"jobs stop {job['id']}")


async def test_status_names_a_service_that_is_down_and_shows_the_rest(deployment, cli):
    await deployment.serve("gateway", "item-state")
    cli.api = await deployment.tenant("default")
    await cli.api.put("/queues/invoices")
    screen = await cli.fails("status")
    assert "Down: job-allocator, trigger-scheduler, queue-monitor" in screen
    assert "invoices" in screen


async def test_a_trigger_is_found_by_name_whatever_its_kind(cli):
    await cli.api.put("/queues/q")
    await cli.api.put("/queue-triggers/watch", process="gone", queue="q")
    assert "no item is ready" in await cli.ok("triggers explain WATCH")
    assert "Did you mean 'watch'" in await cli.fails("triggers show wacth")
    assert "Failed" in await cli.fails("triggers run watch")
    assert (await cli.json("triggers fires watch"))[0]["outcome"] == "failed"

    await cli.api.put("/time-triggers/watch", process="gone", cron="0 0 9 29 2 ?")
    assert "--kind" in await cli.fails("triggers disable watch")
    await cli.ok("triggers disable watch --kind time")
    listed = {each["kind"]: each["enabled"] for each in await cli.json("triggers list")}
    assert listed == {"time": False, "queue": True}


async def test_a_preview_is_in_the_zone_of_the_schedule_and_honours_uploaded_dates(own_cli):
    await own_cli.ok("settings set time_zone=Europe/Paris")
    own_cli.write("days.csv", "from\tto\n2031-01-01\t2031-01-02\n")
    assert "--date-column" in await own_cli.fails("calendars upload BankHoliday days.csv")
    await own_cli.ok("calendars upload BankHoliday days.csv --date-column from --separator tab")
    said = await own_cli.ok("calendars upload BankHoliday days.csv --date-column to --replace")
    assert "removed 1 date (2031-01-01)" in said

    options = "--calendar BankHoliday --after 2031-01-01T00:00Z --count 2"
    lines = (await own_cli.ok(f"triggers preview '0 9 * * *' {options}")).splitlines()
    assert lines[1:] == ["  Wed 2031-01-01 09:00:00 CET", "  Fri 2031-01-03 09:00:00 CET"]
