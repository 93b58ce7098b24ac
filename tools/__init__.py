"""Programs for developing plantwatch. They are not installed with it."""
