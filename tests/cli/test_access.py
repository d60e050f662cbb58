import copy

from tests.support.api import unique
from workyard.servers import free_port


async def test_the_secret_makes_a_tenant_and_its_first_key(cli, shared):
    name, installer = unique("acme"), {"secret": shared.secret, "key": None, "folder": None}
    await cli.ok(f"tenants create {name}", **installer)
    printed = await cli.ok(f"keys create ada --role admin --tenant {name}", **installer)

    [key] = printed.splitlines()
    me = await copy.replace(cli.api, key=key, folder="default").get("/me")
    assert (me["tenant"], me["user"], me["role"]) == (name, "ada", "admin")


async def test_without_the_secret_an_admin_makes_keys_for_its_own_tenant_only(cli):
    assert (await cli.json("keys create bob --role viewer"))["role"] == "viewer"
    assert "WORKYARD_SECRET" in await cli.fails("keys create bob --role viewer --tenant other")
    assert "WORKYARD_SECRET" in await cli.fails("tenants create other")


async def test_the_secret_makes_keys_for_the_tenant_that_one_works_in(own_cli, shared):
    key = (await own_cli.json("keys create ada --role admin", secret=shared.secret))["key"]
    assert (await copy.replace(own_cli.api, key=key).get("/me"))["tenant"] == own_cli.api.tenant


async def test_a_key_can_be_given_an_end_and_revoked(own_cli):
    made = await own_cli.json("keys create ada --role viewer")
    assert (await own_cli.json(f"keys expire {made['id']} 24h"))["expires_at"]
    await own_cli.ok(f"keys revoke {made['id']}")
    assert "revoked" in await own_cli.ok("keys list --user ada")

    await own_cli.api.wait_for_list("/audit", 3, kind="key", name=str(made["id"]))
    assert "expires_at: (none) ->" in await own_cli.ok("audit list --kind key --since 1h")


async def test_a_webhook_keeps_its_settings_when_it_gets_a_new_secret(own_cli):
    url = f"http://127.0.0.1:{free_port()}/password"
    settings = {"url": url, "events": ["JobCreated"], "format": "text"}
    await own_cli.api.put("/webhooks/chat", **settings)
    assert "Not delivered" in await own_cli.fails("webhooks test chat")
    await own_cli.ok("webhooks disable chat")
    assert (await own_cli.ok("webhooks new-secret chat")).startswith("whsec_")

    shown = await own_cli.json("webhooks show chat")
    assert shown == shown | settings | {"enabled": False}
    assert "password" not in await own_cli.ok("webhooks list")
    assert await own_cli.json("webhooks deliveries chat") == []
