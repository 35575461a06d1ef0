"""Time series as datasets with one row per period."""
