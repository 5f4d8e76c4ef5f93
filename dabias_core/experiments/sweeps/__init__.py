"""Sweeps over tasks x methods x seeds x trials: their runs and results, without torch."""
