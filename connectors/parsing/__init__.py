"""What files and wire formats share: names, numbers, times, quality codes, and finding a record among fields."""
