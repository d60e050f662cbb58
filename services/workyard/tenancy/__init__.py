"""Tenants, folders, settings, users and keys."""
