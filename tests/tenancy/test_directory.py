from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import unique
from tests.support.waiting import until


async def test_a_new_install_has_a_default_tenant_and_folder(default_tenant):
    me = await default_tenant.get("/me")
    assert (me["tenant"], me["folders"][0], me["role"]) == ("default", "default", "admin")


async def test_names_keep_their_spelling_and_match_in_any_case(tenant):
    await tenant.put("/folders/Финансы/Straße 1", description="first")
    await tenant.put("/folders/финансы/STRASSE 1", description="second")
    folders = [(each["name"], each["description"]) for each in await tenant.all("/folders")]
    assert folders == [("default", ""), ("Финансы/Straße 1", "second")]


@pytest.mark.parametrize("path", ["/users/a%2Fb", "/users/%20a", "/users/" + "x" * 101])
async def test_bad_names_are_refused(yard, path):
    assert (await yard.refused("PUT", path, {}))["status"] == 422


async def test_a_mistyped_field_gets_the_nearest_name(yard):
    problem = await yard.refused("PATCH", "/settings", {"misfire_grase": 5})
    assert "Did you mean 'misfire_grace'?" in problem["detail"]


async def test_settings_have_their_defaults(tenant):
    assert await tenant.get("/settings") == {
        "time_zone": "UTC",
        "job_count_strategy": "per_process",
        "disable_after_failed_launches": 10,
        "disable_when_failing_for": 86_400,
        "queue_recheck_interval": 30 * 60,
        "misfire_grace": 10,
        "history_retention": 90 * 86_400,
    }


async def test_patch_keeps_other_settings_and_put_resets_them(tenant):
    await tenant.patch("/settings", misfire_grace="1m")
    patched = await tenant.patch("/settings", job_count_strategy="no_limit")
    assert (patched["misfire_grace"], patched["job_count_strategy"]) == (60, "no_limit")
    assert (await tenant.put("/settings", job_count_strategy="no_limit"))["misfire_grace"] == 10


async def test_every_call_needs_a_real_key(yard):
    good = yard.key
    for key, code in [("", "key_missing"), ("nonsense", "invalid_key"), (good[:-3], "invalid_key")]:
        yard.key = key
        problem = await yard.refused("GET", "/folders")
        assert (problem["status"], problem["code"]) == (401, code)


async def test_a_revoked_key_stops_working_and_stays_listed(yard):
    viewer = await yard.with_key("viewer", user=(user := unique("Leaver")))
    await viewer.get("/alerts")
    [key] = await yard.all("/keys", user=user.lower())
    assert "key" not in key
    await yard.delete(f"/keys/{key['id']}")

    async def refused():
        return (await viewer.call("GET", "/alerts")).json.get("code") == "key_revoked"

    await until(refused)
    assert (await yard.get(f"/keys/{key['id']}"))["state"] == "revoked"


async def test_deleting_a_user_revokes_their_keys(yard):
    viewer = await yard.with_key("viewer", user=(user := unique("leaver")))
    await yard.delete(f"/users/{user}")
    assert (await viewer.refused("GET", "/me"))["code"] == "key_revoked"


async def test_a_key_can_be_given_an_earlier_expiry_but_no_later_one(yard):
    viewer = await yard.with_key("viewer", user=(user := unique("temp")), expires_in="1h")
    [key] = await yard.all("/keys", user=user)
    tomorrow = {"expires_at": (datetime.now(UTC) + timedelta(days=1)).isoformat()}
    problem = await yard.refused("PATCH", f"/keys/{key['id']}", tomorrow)
    assert problem["code"] == "key_cannot_be_extended"
    await viewer.get("/me")
    changed = await yard.patch(f"/keys/{key['id']}", expires_at=datetime.now(UTC).isoformat())
    assert changed["state"] == "expired"
    assert (await viewer.refused("GET", "/me"))["code"] == "key_expired"


async def test_an_admin_of_one_folder_cannot_make_itself_a_wider_key(yard):
    narrow = await yard.with_key("admin", folders=[yard.folder])
    problem = await narrow.refused("POST", "/keys", {"user": "me", "role": "admin"})
    assert problem["code"] == "folder_forbidden"
    assert [folder["name"] for folder in await narrow.all("/folders")] == [yard.folder]


async def test_changes_are_audited_with_before_and_after(tenant):
    await tenant.put("/users/Kim", description="one")
    await tenant.put("/users/Kim", description="one")
    await tenant.put("/users/kim", description="two")
    await tenant.delete("/users/KIM")
    entries = await tenant.wait_for_list("/audit", 3, kind="user", name="kim")
    assert [(e["user"], e["action"], e["before"], e["after"]) for e in reversed(entries)] == [
        ("admin", "created", None, {"description": "one"}),
        ("admin", "changed", {"description": "one"}, {"description": "two"}),
        ("admin", "deleted", {"description": "two"}, None),
    ]
