"""Trained models: prediction, forecasting, explanation and the model file."""
