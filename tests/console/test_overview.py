import re


async def test_the_next_fires_come_soonest_first_and_leave_out_disabled_triggers(visitor, yard):
    await yard.put("/processes/p", command=["true"])
    for name, year in (("later", 2091), ("sooner", 2090), ("off", 2089)):
        cron = f"0 0 0 1 1 ? {year}"
        await yard.put(f"/time-triggers/{name}", process="p", cron=cron, enabled=name != "off")
    page = (await visitor.get("/")).text
    assert re.findall(r"/time-triggers/show\S+name=(\w+)", page) == ["sooner", "later"]


async def test_the_chart_stacks_all_queues_and_a_missed_deadline_is_marked(visitor, yard):
    for queue, deadline in (("late", "2020-01-01T00:00:00Z"), ("calm", "2090-01-01T00:00:00Z")):
        await yard.put(f"/queues/{queue}")
        await yard.post(f"/queues/{queue}/items/batch", items=[{"deadline": deadline}] * 3)
    await yard.wait_for_list("/alerts", 1, code="deadline_missed")
    page = (await visitor.get("/")).text
    assert sum(map(int, re.findall(r"(\d+) added,", page))) == 6
    assert re.findall(r">(\w+)</a>\s*<span class=\"badge deadline_missed", page) == ["late"]
