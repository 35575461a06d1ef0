"""Gradient-based training of multilayer perceptrons."""
