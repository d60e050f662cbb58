"""Quartz and Unix cron expressions. Nothing here reads a clock or does I/O."""

from workyard.trigger_scheduler.cron.expression import Cron, parse
from workyard.trigger_scheduler.cron.fields import CronError
from workyard.trigger_scheduler.cron.pattern import DaysFrom

__all__ = ["Cron", "CronError", "DaysFrom", "parse"]
