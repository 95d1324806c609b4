"""From what the source says to the declarations and type nodes of a manifest."""
