"""Configs and descriptions of methods, datasets, requests and views. Nothing here imports torch."""
