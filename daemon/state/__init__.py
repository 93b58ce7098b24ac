"""What is kept over a restart, and where."""
