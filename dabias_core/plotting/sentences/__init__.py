"""Pure functions that render the summary sentence under each figure from its data."""
