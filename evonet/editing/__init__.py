"""Changing a fitted model without training it again."""
