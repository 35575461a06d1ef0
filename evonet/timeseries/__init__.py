"""Time series: lag features, training windows, rolling-origin splits, baselines and intervals."""
