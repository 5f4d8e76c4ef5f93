"""Metrics, intervals, comparisons and accuracy estimation."""
