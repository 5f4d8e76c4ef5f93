"""The `dabias` command: a thin layer over `dabias_core.api`."""
