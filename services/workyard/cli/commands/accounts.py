"""`workyard accounts`."""

from workyard.cli.shapes import Named
from workyard.cli.verbs import Noun

app = Noun("accounts list", in_folder=False)
Named(app, "accounts", "account").can_list("os_user", "folders").can_show().can_delete()
