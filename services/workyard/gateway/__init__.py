"""One address for the whole API. It has no tables and no rules."""
