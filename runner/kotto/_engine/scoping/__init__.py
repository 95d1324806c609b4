"""What is in force at a place in the user's program, and how that code is called."""
