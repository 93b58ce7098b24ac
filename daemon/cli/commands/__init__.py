"""One module for each sub-command, with a click command called `command`."""
