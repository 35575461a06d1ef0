"""`evonet select`: feature selection."""
