"""What a manifest holds, and how it is stored and read. Nothing here does I/O."""
