"""Reading, typing and splitting tables."""
