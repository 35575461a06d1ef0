"""The sections of a report, one module for each topic or kind of run."""
