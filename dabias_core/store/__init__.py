"""The store: a SQLite index of jobs, and directories of results written by atomic rename."""
