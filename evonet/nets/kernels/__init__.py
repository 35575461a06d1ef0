"""Compiled inner loops of training, in float32. Prediction never imports them."""
