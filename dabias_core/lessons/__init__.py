"""The lessons: their Markdown in `text/`, and the scenes that build their figures and numbers."""
