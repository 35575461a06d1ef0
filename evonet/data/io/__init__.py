"""Readers for each source format, and the CSV writer."""
