"""Fault detection from normal rows alone, and naming from a few examples."""
