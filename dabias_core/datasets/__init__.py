"""Datasets as arrays: built-in datasets, importers, storage and splits."""
