"""Queues, their items, and what happens to each."""
