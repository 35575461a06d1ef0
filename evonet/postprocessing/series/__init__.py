"""Finalization of a search on a time series."""
