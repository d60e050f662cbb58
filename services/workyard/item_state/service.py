from pathlib import Path

from workyard.contracts.events import JobFinished
from workyard.item_state import (
    add_routes,
    comments,
    counters,
    deadlines,
    deferral,
    edit_routes,
    expiry,
    history,
    intake,
    jobs,
    metrics,
    queue_routes,
    read_routes,
    retention,
    statistics,
    worker_routes,
)
from workyard.kit import loops
from workyard.kit.lifecycle import Blueprint

# These tables go from empty to millions of rows and back faster than statistics can follow.
PINNED_PLANS = frozendict(
    plan_cache_mode="force_generic_plan",
    enable_seqscan="off",
    enable_bitmapscan="off",
    enable_hashjoin="off",
    enable_mergejoin="off",
    enable_memoize="off",
    enable_sort="off",
    max_parallel_workers_per_gather="0",
)

BLUEPRINT = Blueprint(
    name="item-state",
    migrations=Path(__file__).with_name("migrations"),
    routers=[
        *(add_routes.routes, worker_routes.routes),  # The busiest are matched first.
        *(statistics.internal, jobs.internal, queue_routes.routes, statistics.routes),
        *(read_routes.routes, edit_routes.routes, history.routes, comments.routes),
        *(read_routes.review_routes, edit_routes.review_routes),
    ],
    loops=[
        loops.for_each_tenant(intake.take_in),
        loops.timer(deferral.TOPIC, deferral.release_due_items),
        loops.timer(expiry.TOPIC, expiry.abandon_silent_items),
        loops.timer("deadlines", deadlines.watch_deadlines),
        loops.reconciler(jobs.check_jobs),
        loops.cleanup(counters.fold_past_minutes),
        loops.cleanup(retention.remove_old_items),
        loops.cleanup(retention.forget_old_records),
    ],
    handlers={JobFinished: jobs.finished},
    session=PINNED_PLANS,
    readings=metrics.READINGS,
    admit=jobs.admit,
    replay=intake.replay,
    uses=queue_routes.find_uses,
)
