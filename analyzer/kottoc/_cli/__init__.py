"""The `kottoc` command."""
