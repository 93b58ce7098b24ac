"""Ways to enlarge a small set of real samples with virtual ones."""
