"""Background jobs: clients enqueue them, and a detached supervisor dispatches them to workers."""
