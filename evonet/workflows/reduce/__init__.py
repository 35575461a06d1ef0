"""`evonet reduce`: auto-associative networks."""
