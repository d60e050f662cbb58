"""Turning JSON that was saved from an Orchestrator's API into a manifest. No I/O."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Raw
from pydantic import ValidationError

from workyard.contracts.calendars import CalendarSpec
from workyard.contracts.documents import encode, to_python
from workyard.contracts.errors import InvalidError, WorkyardError
from workyard.contracts.jobs import ProcessSpec
from workyard.contracts.models import Model, explain
from workyard.contracts.queues import QueueSpec
from workyard.contracts.triggers import QueueTriggerSpec, TimeTriggerSpec
from workyard.contracts.values import name_key
from workyard.uipath import settings
from workyard.uipath.definitions import read_name
from workyard.uipath.fields import Fields, given, invalid
from workyard.uipath.settings import Settings

_FOLDER = "OrganizationUnitFullyQualifiedName"
# Each kind, with fields that none of those after it has.
_KINDS = frozendict(
    trigger=("StartProcessCron", "ItemsActivationThreshold"),
    queue=("MaxNumberOfRetries", "AcceptAutomaticallyRetry", "EnforceUniqueReference"),
    release=("ProcessKey",),
    calendar=("ExcludedDates", "TimeZoneId"),
)
_UNSET: tuple[object, ...] = (None, "", {}, [])


class Import:
    """`read` each file, then `finish`. Whatever is not carried over becomes a decision."""

    def __init__(self, folder: str | None) -> None:
        self.folder = folder
        self.decisions: list[str] = []
        self._things: dict[str, list[Fields]] = {kind: [] for kind in _KINDS}
        self._sections: dict[str, dict[str, Settings]] = {}
        self._folders: set[str] = set()

    def read(self, file: str, text: str) -> None:
        """A list as the API gives it, a plain array, or one object."""
        is_array = text.lstrip().startswith("[")
        saved = Fields(f'{{"value":{text}}}'.encode() if is_array else text.encode())
        things = saved.parts("value") if "value" in saved else [saved]
        if "@odata.nextLink" in saved or (saved.get("@odata.count", int) or 0) > len(things):
            self.decisions.append(f"{file} is one page of a longer list. Give the others too.")
        for number, thing in enumerate(things, 1):
            kind = next((k for k, marks in _KINDS.items() if any(m in thing for m in marks)), None)
            if kind is None:
                raise invalid(f"Entry {number} is not a queue, a trigger, a calendar or a release.")
            if folder := thing.text(_FOLDER):
                self._folders.add(folder)
            if not (folder and self.folder) or name_key(folder) == name_key(self.folder):
                self._things[kind].append(thing)

    def finish(self) -> Settings:
        known = ", ".join(sorted(self._folders))
        if self.folder is None and len(self._folders) > 1:
            detail = f"A manifest is for one folder. Choose with --folder among: {known}."
            raise InvalidError("several_folders", detail)
        if (
            self.folder
            and self._folders
            and name_key(self.folder) not in map(name_key, self._folders)
        ):
            raise InvalidError("folder_not_found", f"The files are for these folders: {known}.")
        steps: dict[str, Callable[[str, Fields], None]] = {
            "calendar": self._calendar,
            "queue": self._queue,
            "release": self._release,
            "trigger": self._trigger,
        }
        for kind, step in steps.items():
            for thing in self._things[kind]:
                with self._leaving_out(kind, thing):
                    step(read_name(thing, "Name"), thing)
        return given(folder=self.folder or known or None) | self._sections

    @contextmanager
    def _leaving_out(self, kind: str, thing: Fields) -> Iterator[None]:
        try:
            yield
        except (WorkyardError, ValidationError) as error:
            why = error.detail if isinstance(error, WorkyardError) else explain(error.errors())
            name = to_python(thing.raw("Name") or Raw(b'""'))
            self.decisions.append(f"The {kind} {name!r} is left out. {why}")

    def _add(self, section: str, name: str, spec: type[Model], wanted: Settings) -> Settings:
        """Only what differs from the defaults is written."""
        spec.model_validate(wanted)
        usual = {field: about.default for field, about in spec.model_fields.items()}
        plain = {
            field: value
            for field, value in to_python(encode(wanted)).items()
            if value not in _UNSET and value != usual[field] and (field, value) != ("enabled", True)
        }
        named = self._sections.setdefault(section, {})
        if any(name_key(other) == name_key(name) and named[other] != plain for other in named):
            raise invalid("Another has this name, and other settings.")
        return named.setdefault(name, plain)

    def _unsupported(self, about: str, thing: Fields, names: tuple[str, ...]) -> list[str]:
        return [f"{about} has {name}, which Workyard lacks." for name in thing.in_use(names)]

    def _calendar(self, name: str, calendar: Fields) -> None:
        if "dates" not in self._add(
            "calendars", name, CalendarSpec, settings.of_calendar(calendar)
        ):
            self.decisions.append(
                f"Calendar {name!r} has no dates here. If it should, save it from Calendars(ID)."
            )

    def _queue(self, name: str, queue: Fields) -> None:
        self._add("queues", name, QueueSpec, settings.of_queue(queue))
        self.decisions += self._unsupported(f"Queue {name!r}", queue, settings.UNSUPPORTED_IN_QUEUE)

    def _release(self, name: str, release: Fields) -> None:
        wanted = given(
            description=release.text("Description"),
            priority=settings.priority(release),
            arguments=settings.arguments(release),
        )
        self._add("processes", name, ProcessSpec, wanted | {"command": ["?"]})["command"] = []
        package = release.text("ProcessKey") or name
        self.decisions.append(
            f"Process {name!r} needs a command that does the work of {package!r}."
        )
        self.decisions += self._unsupported(f"Process {name!r}", release, ("EnvironmentVariables",))

    def _name_of(self, kind: str, trigger: Fields, prefix: str, id: int | None) -> str:
        for thing in self._things[kind]:
            if id and thing.get("Id", int) == id:
                return read_name(thing, "Name")
        if name := trigger.text(f"{prefix}Name"):
            self.decisions.append(f"The {kind} {name!r} is used, but is in none of the files.")
            return name
        raise invalid(f"Its {kind}, with Id {id}, is in none of the files.")

    def _trigger(self, name: str, trigger: Fields) -> None:
        about, wanted = f"Trigger {name!r}", settings.of_trigger(trigger)
        doubts = self._unsupported(about, trigger, settings.UNSUPPORTED_IN_TRIGGER)
        release_id = trigger.get("ReleaseId", int)
        wanted["process"] = self._name_of("release", trigger, "Release", release_id)
        if calendar_id := settings.calendar_id(trigger):
            wanted["calendar"] = self._name_of("calendar", trigger, "Calendar", calendar_id)
        if (runtime := trigger.text("RuntimeType") or "Unattended").lower() != "unattended":
            doubts.append(f"{about} runs as {runtime!r}. Here that is its process's runtime.")
        robots = settings.robots(trigger)
        if any((r.machine_id and not r.machine) or (r.robot_id and not r.account) for r in robots):
            doubts.append(f"{about} has robots or machines without names. Give it a target.")
        elif robots:
            wanted["target"] = settings.target(robots)
            self.decisions += [
                f"Define the {kind} {named!r}, on which jobs are to run."
                for robot in robots
                for kind, named in robot.names.items()
            ]
        self.decisions += [f"{doubt} It is disabled until you decide." for doubt in doubts]
        wanted |= {"cron_details": None} if "cron" in wanted else {}
        wanted |= {"enabled": False} if doubts else {}
        if settings.is_queue_trigger(trigger):
            queue_id = trigger.get("QueueDefinitionId", int)
            wanted["queue"] = self._name_of("queue", trigger, "QueueDefinition", queue_id)
            self._add("queue_triggers", name, QueueTriggerSpec, wanted)
        else:
            self._add("time_triggers", name, TimeTriggerSpec, wanted)
