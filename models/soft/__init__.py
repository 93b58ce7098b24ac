"""Soft sensors: screen the tags, find how the target follows them, and serve that from a small network."""
