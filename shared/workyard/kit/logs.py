"""One JSON line per thing that happened; readable text on a terminal."""

import logging
import sys
import traceback
from typing import TextIO, override

import structlog
from prometheus_client import Counter
from structlog.typing import EventDict, Processor, WrappedLogger

_QUIET_SECONDS = 60
_FAULTS = Counter("workyard_faults", "Unexpected exceptions, each of which is logged")


class _OncePerMinute(logging.Filter):
    """A library's complaint, such as that the collector is away, must not become a flood."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    @override
    def filter(self, record: logging.LogRecord) -> bool:
        place = (record.pathname, record.lineno)
        if record.created - self._last.get(place, 0) < _QUIET_SECONDS:
            return False
        self._last[place] = record.created
        return True


def _from_a_library(_logger: WrappedLogger, _level: str, entry: EventDict) -> EventDict:
    entry["message"], entry["event"] = entry["event"], "library.said"
    return entry


def _safe_traceback(_logger: WrappedLogger, _level: str, entry: EventDict) -> EventDict:
    """Log an exception's type and frames. Its message may quote a payload, so it is left out."""
    info = entry.pop("exc_info", None)
    error = info[1] if isinstance(info, tuple) else sys.exception() if info is True else info
    if isinstance(error, BaseException):
        _FAULTS.inc()
        while isinstance(error, BaseExceptionGroup):  # A group's own frames say nothing.
            error = error.exceptions[0]
        entry["exception"] = type(error).__name__
        if sqlstate := getattr(error, "sqlstate", None):
            entry["sqlstate"] = sqlstate
        frames = traceback.extract_tb(error.__traceback__)
        entry["traceback"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return entry


def name_service(name: str) -> None:
    """Put the name on every line of this task or thread, and of those that it starts."""
    structlog.contextvars.bind_contextvars(service=name)


def configure(level: str = "info", stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    enrich: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        _safe_traceback,
    ]
    render: Processor = (
        structlog.dev.ConsoleRenderer(timestamp_key="time", pad_event_to=24)
        if stream.isatty()
        else structlog.processors.JSONRenderer(default=str)
    )
    structlog.configure(
        processors=[*enrich, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stream),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler(stream)
    libraries.addFilter(_OncePerMinute())
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name, _from_a_library, *enrich],
            processor=render,
        )
    )
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # These log every failed attempt of an outage that we report once.
    for name in ("aiormq", "aio_pika"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
