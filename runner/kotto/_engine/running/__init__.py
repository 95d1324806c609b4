"""A call from the user, from its start to its end: its modes, generations and chat."""
