"""Starts jobs when queues hold work."""
