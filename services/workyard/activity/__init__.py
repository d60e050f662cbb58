"""Alerts, audit, and the events that subscribers hear."""
