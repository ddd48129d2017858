"""The `veroic` command."""
