"""The configuration file, its settings and their types."""
