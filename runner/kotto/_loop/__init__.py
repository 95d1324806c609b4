"""The logic of the one loop. Nothing here does I/O."""
