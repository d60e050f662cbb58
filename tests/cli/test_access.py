from tests.support.api import unique


async def test_the_secret_makes_a_tenant_and_its_first_key(cli, shared):
    name, installer = unique("acme"), {"secret": shared.secret, "key": None, "folder": None}
    await cli.ok(f"tenants create {name}", **installer)
    printed = await cli.ok(f"keys create ada --role admin --tenant {name}", **installer)

    [cli.api.key] = printed.splitlines()
    me = await cli.api.get("/me", folder=None)
    assert (me["tenant"], me["user"], me["role"]) == (name, "ada", "admin")


async def test_without_the_secret_an_admin_makes_keys_for_its_own_tenant_only(cli):
    assert (await cli.json("keys create bob --role viewer"))["role"] == "viewer"
    assert "WORKYARD_SECRET" in await cli.fails("keys create bob --role viewer --tenant other")
    assert "WORKYARD_SECRET" in await cli.fails("tenants create other")
