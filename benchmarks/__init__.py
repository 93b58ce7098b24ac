"""Measurements. `python -m benchmarks [NAME...]` runs them."""
