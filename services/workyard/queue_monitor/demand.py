"""How many jobs a queue calls for. Nothing here reads a clock or does I/O."""

from dataclasses import dataclass

from workyard.contracts.values import counted


@dataclass(frozen=True, kw_only=True)
class Demand:
    min_items: int
    max_jobs: int
    items_per_job: int | None
    max_wait: float | None = None

    ready: int
    in_progress: int
    active: int
    """The trigger's unfinished jobs."""
    arrived: int
    """The items added since it last started a job."""
    oldest_ready_seconds: float | None = None

    @property
    def has_enough(self) -> bool:
        return self.ready >= self.min_items

    def _further_jobs(self, items: int) -> int:
        return items // self.items_per_job if self.items_per_job else 0

    @property
    def by_backlog(self) -> int:
        beyond_the_first = self.ready + self.in_progress - self.min_items
        return 1 + self._further_jobs(beyond_the_first) if self.has_enough else 0

    @property
    def by_arrivals(self) -> int:
        if not (self.has_enough and self.active):
            return 0
        return self.active + self._further_jobs(min(self.arrived, self.ready))

    @property
    def patience(self) -> float | None:
        """The seconds until `max_wait` calls for a job, if it is what the items wait for."""
        if self.has_enough or not self.ready or self.max_wait is None:
            return None
        return max(0.0, self.max_wait - (self.oldest_ready_seconds or 0))

    @property
    def wanted(self) -> int:
        if not self.has_enough:
            return int(self.patience == 0)
        return min(max(self.by_backlog, self.by_arrivals), self.max_jobs, self.active + self.ready)

    @property
    def to_start(self) -> int:
        return max(0, self.wanted - self.active)

    def explain(self) -> str:
        items, jobs = counted(self.ready, "ready item"), counted(self.active, "unfinished job")
        if not self.ready:
            return "No job is starting, because no item is ready."
        if self.to_start and not self.has_enough:
            return "It is starting 1 job, because an item has been ready for longer than max_wait."
        if self.to_start:
            return f"It is starting {counted(self.to_start, 'job')} for {items}, beside {jobs}."
        if not self.has_enough:
            sentence = f"No job is starting for {items}, because min_items is {self.min_items:,}"
            waits = f", until max_wait runs out in {self.patience:,.0f} s" if self.patience else ""
            return f"{sentence}{'' if self.active else waits}."
        if self.active >= self.max_jobs:
            return f"No job is starting, because it has {jobs} and max_jobs is {self.max_jobs:,}."
        return (
            f"No job is starting for {items}, because it has {jobs} "
            f"and items_per_job is {self.items_per_job:,}."
        )
