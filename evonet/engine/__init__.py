"""The trial scheduler, its stopping rules, the clock and the callbacks."""
