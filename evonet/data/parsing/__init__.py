"""Parsers that convert text to numbers, dates and categories."""
