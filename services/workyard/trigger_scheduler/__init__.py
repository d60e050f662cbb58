"""Time triggers and calendars."""
