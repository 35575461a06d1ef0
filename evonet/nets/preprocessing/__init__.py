"""Transforms from typed columns to the features that a family trains on."""
