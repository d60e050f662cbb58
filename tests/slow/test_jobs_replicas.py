"""Several replicas of job-allocator, and one that is on hold."""

import asyncio
from collections import Counter

from tests.jobs.support import Robot, Triggers, define_machine, define_process, ids, new_id, start


async def test_counts_and_single_starts_hold_when_replicas_race(deployment):
    _, *replicas = await asyncio.gather(
        *(deployment.serve(name) for name in ("gateway", "job-allocator", "job-allocator"))
    )
    api = await deployment.tenant("default")
    await define_process(api)
    rounds = range(25)

    async with Triggers.of(api) as triggers:
        for number in rounds:
            equal = {"options": {"arguments": {"round": number}}}
            capped = {"trigger_id": new_id(), "trigger": f"capped {number}"}
            repeated = triggers.draft(2, "no_limit", trigger=f"repeated {number}")
            fires = [
                *(triggers.draft(count, trigger_id=new_id(), **equal) for count in (13, 20)),
                *(triggers.draft(3, "per_trigger", **capped) for _ in range(2)),
                *(repeated, repeated),
            ]
            # The broker deals messages to the replicas in turn, so each pair of fires races.
            await asyncio.gather(*map(triggers.send, fires))
            unsettled = {fire["fire_id"] for fire in fires}
            while unsettled:
                unsettled.discard((await triggers.settled())["fire_id"])
    repeats = await asyncio.gather(*(start(api.at(each), request_id="r") for each in replicas * 4))

    jobs = await api.all("/jobs")
    assert all(replica.lines("job.created", trigger="nightly") for replica in replicas)
    assert len({job["id"] for [job] in repeats}) == 1
    assert Counter(job["arguments"].get("round", job["trigger"]) for job in jobs) == {
        **dict.fromkeys(rounds, 20),
        **{f"capped {number}": 3 for number in rounds},
        **{f"repeated {number}": 2 for number in rounds},
        None: 1,
    }

    machine = await define_machine(api, 10)

    async def work(robot):
        done = []
        while taken := await robot.take():
            done += taken
            await asyncio.gather(*map(robot.finish, taken))
        return done

    robots = [Robot(api.at(replica), machine) for replica in replicas * 4]
    assert sorted([*done for done in await asyncio.gather(*map(work, robots))]) == ids(jobs)

    listening = await robots[0].listen()
    [job] = await start(api.at(replicas[1]))
    assert ids((await listening)["start"]) == [job["id"]]


async def test_on_hold_jobs_are_accepted_and_none_starts(deployment):
    held = await deployment.serve("gateway", "job-allocator", hold=True)
    api = await deployment.tenant("default")
    await define_process(api)
    machine = await define_machine(api)
    [job] = await start(api)

    assert await Robot(api, machine).take() == []
    assert "on hold" in job["reason"]

    await held.stop()
    del held.env["WORKYARD_HOLD"]
    await held.start()
    assert await Robot(api, machine).take() == [job["id"]]
