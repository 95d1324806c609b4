"""What a name means and what an expression gives, worked out without running anything."""
