"""Evaluators, the cross-validation loop, metrics and the complexity penalty."""
