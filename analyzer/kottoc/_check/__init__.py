"""`kottoc check`: what compiles, and is still a mistake."""
