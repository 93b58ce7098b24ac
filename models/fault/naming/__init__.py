"""Telling known faults apart, and from those that have not been seen."""
