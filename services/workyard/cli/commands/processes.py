"""`workyard processes`."""

from workyard.cli.shapes import Named
from workyard.cli.verbs import Noun

app = Noun("processes list", "processes show book")
processes = Named(app, "processes", "process").can_list("runtime", "priority", "command").can_show()
processes.can_delete("Its pending jobs are stopped.")
