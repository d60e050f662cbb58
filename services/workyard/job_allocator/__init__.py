"""Processes, machines and jobs: what runs, where, and at most once."""
