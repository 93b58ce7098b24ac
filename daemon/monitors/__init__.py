"""Monitors: the settings, labels and alerts around one asset's model."""
