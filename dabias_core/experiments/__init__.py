"""Workflows that read requests from a store and write their results to it."""
