"""Users' files: items and calendar dates in, items out."""
