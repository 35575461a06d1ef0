"""`evonet search --horizon`: the search for a forecaster."""
