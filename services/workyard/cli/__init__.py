"""The `workyard` command. It alone imports services, and wires them together."""
