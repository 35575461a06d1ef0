"""The steps after the trials: refits, the ensemble, distillation, decisions and the run's artifacts."""
