"""Fits, in worker processes."""
