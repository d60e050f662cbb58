"""Written for an Orchestrator: it knows nothing of Workyard."""

from uipath.platform import UiPath

queues = UiPath().queues
item = queues.create_transaction_item({}, "invoices")
result = {"IsSuccessful": True, "Output": {"twice": 2 * item["SpecificContent"]["n"]}}
queues.complete_transaction_item(str(item["Id"]), result)
