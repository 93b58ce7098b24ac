"""`python -m plantwatch.daemon` is the `plantwatch` command."""

from plantwatch.daemon.cli import main

main()
