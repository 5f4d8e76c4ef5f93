"""Readers and transforms that several built-in datasets share."""
