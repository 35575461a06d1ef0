"""Finalization of a search on a table."""
