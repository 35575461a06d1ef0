"""`evonet train`: one network of the user's own design."""
