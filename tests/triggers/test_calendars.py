from datetime import timedelta
from io import BytesIO

import openpyxl
import pytest

from tests.triggers.support import FAR_OFF, Trigger, at, days_around_now, define_calendar, now


async def test_a_tenant_starts_with_an_empty_bank_holiday_calendar(tenant):
    [calendar] = await tenant.all("/calendars")
    assert (calendar["name"], calendar["dates"]) == ("BankHoliday", [])
    assert await tenant.put("/calendars/bankholiday") == calendar
    await tenant.delete("/calendars/BankHoliday")
    assert await tenant.all("/calendars") == []


async def test_an_edit_applies_at_once_and_the_skip_is_recorded(yard, robot):
    calendar = await define_calendar(yard, dates=days_around_now())
    trigger = await Trigger.timed(yard, calendar=calendar)
    assert at((await trigger.get())["next_fire_at"]) > now() + timedelta(hours=23)
    [skipped] = await trigger.fires(at_least=1)
    assert skipped["outcome"] == "skipped"
    assert f"non-working day in calendar {calendar!r}" in skipped["reason"]
    assert "non-working day" in (await trigger.explain())["reason"]

    edited = await yard.put(f"/calendars/{calendar}", dates=[])
    [job, *_] = await trigger.jobs(at_least=1)
    assert at(job["scheduled_at"]) > at(edited["updated_at"])

    await yard.put(f"/calendars/{calendar}", dates=days_around_now())
    assert at((await trigger.get())["next_fire_at"]) > now() + timedelta(hours=23)
    await trigger.do("disable")


async def test_a_definition_that_omits_the_dates_keeps_them(yard):
    calendar = await define_calendar(yard, dates=["2027-12-26", "2027-12-25", "2027-12-25"])
    saved = await yard.put(f"/calendars/{calendar}", weekdays_off=["SUN", "Saturday"])
    assert saved["dates"] == ["2027-12-25", "2027-12-26"]
    assert saved["weekdays_off"] == ["saturday", "sunday"]


async def test_a_trigger_needs_a_calendar_of_its_own_zone(yard, kind):
    calendar = await define_calendar(yard, time_zone="Asia/Tokyo")
    trigger = await Trigger.idle(yard, kind, calendar=calendar, time_zone="Tokyo Standard Time")
    for fields, code in [
        ({"time_zone": "Europe/Paris"}, "calendar_zone_mismatch"),
        ({"calendar": "nowhere"}, "calendar_not_found"),
    ]:
        assert (await yard.refused("PUT", trigger.path, trigger.fields | fields))["code"] == code
    problem = await yard.refused("PUT", f"/calendars/{calendar}", {"time_zone": "Europe/Paris"})
    assert (problem["status"], problem["code"]) == (409, "calendar_zone_mismatch")


async def test_the_tenants_zone_cannot_take_a_calendar_away_from_its_trigger(tenant, kind):
    await Trigger.idle(tenant, kind, calendar="BankHoliday")
    problem = await tenant.refused("PATCH", "/settings", {"time_zone": "Asia/Tokyo"})
    assert problem["code"] == "calendar_zone_mismatch"
    await tenant.put("/calendars/BankHoliday", time_zone="UTC")
    await tenant.patch("/settings", time_zone="Asia/Tokyo")


@pytest.mark.parametrize(
    ("policy", "days"),
    [
        ("skip", ["2027-08-31", "2027-09-30"]),
        ("next", ["2027-08-02", "2027-08-31"]),
        ("previous", ["2027-07-30", "2027-08-31"]),
    ],
)
async def test_the_preview_honours_a_calendar(yard, policy, days):
    preview = await yard.post(
        "/cron/preview",
        cron="0 0 18 L * ?",
        calendar=await define_calendar(yard, weekdays_off=["sat", "sun"]),
        on_non_working_day=policy,
        after="2027-07-01T00:00:00Z",
        count=2,
    )
    assert preview["next"] == [f"{day}T18:00:00Z" for day in days]


async def test_a_trigger_that_its_calendar_rules_out_says_so(yard):
    calendar = await define_calendar(yard, weekdays_off=["sunday"])
    trigger = await Trigger.timed(yard, cron="0 9 * * SUN", calendar=calendar)
    assert (await trigger.get())["next_fire_at"] is None
    assert "rules out all" in (await trigger.explain())["reason"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"holidays": "XX"}, "FR or DE-BY"),
        ({"holidays": "DE-XX"}, "DE-BY"),
        ({"weekdays_off": [6]}, "'saturday'"),
        ({"weekdays_off": ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]}, "at least one day"),
        ({"working_hours": ["8-18"]}, "08:00-18:00"),
        ({"working_hours": ["08:00-08:00"]}, "different end"),
        ({"dates": [0]}, "2027-12-25"),
        ({"dates": ["0027-12-25"]}, "1900 to 2199"),
    ],
)
async def test_a_calendar_that_makes_no_sense_is_refused(yard, fields, words):
    assert words in (await yard.refused("PUT", "/calendars/bad", fields))["detail"]


async def test_an_upload_adds_unless_told_to_replace_and_is_audited(yard):
    calendar = await define_calendar(yard, dates=["2027-01-01"])
    path = f"/calendars/{calendar}/upload"
    reply = await yard.ok("POST", path, b"ExcludedDate\r\n2027-12-25\r\n", filename="days.csv")
    assert (reply["added"], reply["removed"]) == (["2027-12-25"], [])
    assert reply["calendar"]["dates"] == ["2027-01-01", "2027-12-25"]

    book, file = openpyxl.Workbook(), BytesIO()
    book.active.append([at("2027-12-25")])
    book.active.append([at("2027-12-26")])
    book.save(file)
    reply = await yard.ok("POST", path, file.getvalue(), filename="days.xlsx", replace="true")
    assert (reply["added"], reply["removed"]) == (["2027-12-26"], ["2027-01-01"])

    last, *_ = await yard.wait_for_list("/audit", 3, name=calendar, folder=None)
    assert last["before"]["dates"] == ["2027-01-01", "2027-12-25"]
    assert last["after"]["dates"] == ["2027-12-25", "2027-12-26"]


async def test_an_uploaded_event_falls_on_its_day_in_the_calendars_zone(yard):
    calendar = await define_calendar(yard, time_zone="Asia/Tokyo")
    event = "BEGIN:VEVENT\nUID:1\nDTSTART:20271224T150000Z\nDTEND:20271225T150000Z\nEND:VEVENT"
    file = f"BEGIN:VCALENDAR\nVERSION:2.0\n{event}\nEND:VCALENDAR\n"
    assert (await yard.ok("POST", f"/calendars/{calendar}/upload", file))["added"] == ["2027-12-25"]


async def test_an_upload_that_could_be_misread_changes_nothing(yard):
    calendar = await define_calendar(yard, dates=["2027-01-01"])
    path, file = f"/calendars/{calendar}/upload", "ExcludedDate\n03/04/2027\n"
    assert (await yard.refused("POST", path, file, replace="true"))["status"] == 422
    reply = await yard.ok("POST", path, file, date_order="dmy")
    assert reply["calendar"]["dates"] == ["2027-01-01", "2027-04-03"]


async def test_a_key_for_some_folders_reads_calendars_but_cannot_change_them(yard):
    calendar = await define_calendar(yard)
    operator, path = (
        await yard.with_key("operator", folders=[yard.folder]),
        f"/calendars/{calendar}",
    )
    await operator.get(path)
    await Trigger.timed(operator, cron=FAR_OFF, calendar=calendar)
    for method, target in [("PUT", path), ("DELETE", path), ("POST", f"{path}/upload")]:
        assert (await operator.refused(method, target, {}))["status"] == 403
