"""Explore dataset bias. The Python interface is `dabias_core.api`."""
