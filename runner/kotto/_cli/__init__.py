"""The `kotto` command."""
