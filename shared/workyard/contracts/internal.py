"""The reads that services make of one another, under `/internal/SERVICE`."""

from msgspec import Struct


class QueueCounts(Struct):
    ready: int
    in_progress: int
    added: int
    results: int
    """How many items workers have ever finished or postponed."""


class Ids(Struct):
    ids: list[int]


class UnfinishedJobs(Struct):
    count: int
