"""Executors, which run tasks on threads or on Ray."""
