from pathlib import Path

from workyard.activity import (
    alerts,
    audit,
    deliveries,
    metrics,
    retention,
    subscribers,
    troubles,
    webhooks,
)
from workyard.contracts.events import Audited, TroubleCleared, TroubleSeen
from workyard.kit import loops
from workyard.kit.lifecycle import Blueprint

BLUEPRINT = Blueprint(
    name="activity",
    migrations=Path(__file__).with_name("migrations"),
    routers=[alerts.routes, audit.routes, webhooks.routes],
    loops=[
        loops.for_each_tenant(subscribers.copy_events),
        deliveries.deliver,
        loops.cleanup(retention.forget_history),
    ],
    readings=metrics.READINGS,
    handlers={Audited: audit.record, TroubleSeen: troubles.seen, TroubleCleared: troubles.cleared},
)
