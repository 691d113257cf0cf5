"""The measuring harness and the `offpath` command."""
