"""Connecting a plant: drafting a config, and showing what its sources hold."""
