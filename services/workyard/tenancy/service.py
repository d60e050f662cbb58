from pathlib import Path

from workyard.kit.lifecycle import Blueprint
from workyard.tenancy import folders, keys, settings, snapshot, tenants, users

BLUEPRINT = Blueprint(
    name="tenancy",
    migrations=Path(__file__).with_name("migrations"),
    routers=[each.routes for each in (snapshot, tenants, folders, settings, users, keys)],
)
