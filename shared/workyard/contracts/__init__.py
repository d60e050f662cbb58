"""The one model of every request, reply and event."""
