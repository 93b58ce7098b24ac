"""What files and wire formats share: names, numbers, times, units and quality codes."""
