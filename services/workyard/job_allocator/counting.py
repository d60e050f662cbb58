"""How many jobs a fire creates. No I/O."""

from collections import Counter
from dataclasses import dataclass, field

from workyard.contracts.jobs import Strategy
from workyard.job_allocator.fleet import Place

SKIP_REASONS = frozendict(
    per_process="The robots already have pending jobs for this process.",
    per_trigger="The trigger already has as many unfinished jobs as it wants.",
    no_limit="The fire asked for no jobs.",
)


@dataclass(frozen=True)
class Wish:
    """`count` jobs for each place, less those that the strategy counts."""

    trigger_id: int
    strategy: Strategy
    count: int
    at_most: int | None
    signatures: list[tuple[Place, bytes]]


@dataclass
class Tally:
    """The jobs that count. Each fire adds its own, so that the next one in a batch sees them."""

    pending: Counter[bytes] = field(default_factory=Counter)
    unfinished: dict[int, Counter[tuple[str | None, str | None]]] = field(default_factory=dict)
    """By trigger, then by the names of the target's machine and account."""

    def grant(self, wish: Wish) -> list[int]:
        """How many jobs to create for each place."""
        own = self.unfinished.setdefault(wish.trigger_id, Counter())
        granted = []
        left = wish.count * len(wish.signatures) if wish.at_most is None else wish.at_most
        for place, signature in wish.signatures:
            target = place.machine, place.account
            match wish.strategy:
                case "per_process":
                    counted = self.pending[signature]
                case "per_trigger":
                    # With one target, jobs for an earlier one count too, or a cap would not hold.
                    counted = own[target] if len(wish.signatures) > 1 else own.total()
                case "no_limit":
                    counted = 0
            jobs = max(0, min(wish.count - counted, left))
            left -= jobs
            self.pending[signature] += jobs
            own[target] += jobs
            granted.append(jobs)
        return granted
