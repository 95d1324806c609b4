"""Models behind a server or a harness: requests onto a wire, and replies or faults off it."""
