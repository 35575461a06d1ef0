"""Searchers, which propose genomes, and the study, which limits and prunes their trials."""
