"""A simulated plant, for the demo and for trials."""
