"""The run directory, the trial journal and the schema of the summary."""
