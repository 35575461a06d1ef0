"""Runners of exports in their real runtimes."""
