"""`workyard folders`."""

from workyard.cli.shapes import Named
from workyard.cli.verbs import Noun

app = Noun("folders create Finance/EU", in_folder=False)
folders = Named(app, "folders", "folder").can_list("description").can_show().can_create()
folders.can_delete("It must be empty.")
