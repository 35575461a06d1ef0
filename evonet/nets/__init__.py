"""Layers, and each family's trainer."""
