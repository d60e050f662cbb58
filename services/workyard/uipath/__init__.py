"""UiPath Orchestrator's API, as a translation onto Workyard's own."""
