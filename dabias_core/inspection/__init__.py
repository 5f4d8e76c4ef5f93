"""Views of a fitted model: one module per view, and `registry`, which imports no torch."""
