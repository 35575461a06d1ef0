"""`evonet map`: Kohonen maps."""
