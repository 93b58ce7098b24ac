"""The engine on history, and what it shows."""
