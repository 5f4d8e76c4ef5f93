"""Tensor-level building blocks of methods and audits. Nothing here imports the application."""
