"""One workflow for each kind of run, their registry, and starting and resuming a run."""
