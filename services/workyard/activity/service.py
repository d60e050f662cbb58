from pathlib import Path

from workyard.activity import alerts, audit, subscribers, troubles
from workyard.contracts.events import Audited, TroubleCleared, TroubleSeen
from workyard.kit import loops
from workyard.kit.lifecycle import Blueprint

BLUEPRINT = Blueprint(
    name="activity",
    migrations=Path(__file__).with_name("migrations"),
    routers=[alerts.routes, audit.routes],
    loops=[
        loops.for_each_tenant(subscribers.copy_events),
        loops.cleanup(troubles.forget_old_events),
    ],
    handlers={Audited: audit.record, TroubleSeen: troubles.seen, TroubleCleared: troubles.cleared},
)
