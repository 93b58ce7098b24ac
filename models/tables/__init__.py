"""Estimates for a small table with no clock, such as past projects and their costs."""
