"""`workyard users`."""

from workyard.cli.shapes import Named
from workyard.cli.verbs import Noun

app = Noun("users create ada --description 'Ada Okafor, accounts payable'", in_folder=False)
users = Named(app, "users", "user").can_list("created_at", "description").can_show().can_create()
users.can_delete("Its keys are revoked.")
