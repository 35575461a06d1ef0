"""Terminal summaries of runs, models and evaluations."""
