"""What is defined on the server now. Each list is read once, and only if it is needed."""

from functools import cached_property

from workyard.cli.manifests.sections import SECTIONS, Fields
from workyard.client import Client
from workyard.contracts.addresses import path
from workyard.contracts.values import name_key

_IN_FOLDER = frozenset(section.key for section in SECTIONS if section.in_folder)


class Deployed(dict[str, dict[str, Fields]]):
    """By section, then by the form in which names are compared. Also `folders` and `users`."""

    def __init__(self, client: Client, folder: str) -> None:
        self.client = client
        self.folder = folder

    def __missing__(self, key: str) -> dict[str, Fields]:
        self[key] = {}
        if key not in _IN_FOLDER or self.has_folder:
            folder = self.folder if key in _IN_FOLDER else None
            found = self.client.entries(f"/{key.replace('_', '-')}", folder=folder)
            self[key] = {name_key(each["name"]): each for each in found}
        return self[key]

    @property
    def has_folder(self) -> bool:
        return name_key(self.folder) in self["folders"]

    def folder_as_spelled(self) -> str:
        """Refuses a folder that the key does not find."""
        return str(self.client.request("GET", path("folders", self.folder), folder=None)["name"])

    @cached_property
    def settings(self) -> Fields:
        return dict(self.client.request("GET", "/settings", folder=None))

    @cached_property
    def caller(self) -> Fields:
        return dict(self.client.request("GET", "/me", folder=None))

    def holds_items(self, queue: str) -> bool:
        return any(self.client.entries(path("queues", queue, "items"), folder=self.folder, limit=1))
