"""What normal operation looks like, and how far a row is from it."""
