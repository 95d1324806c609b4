"""A run's record: its log of events, where that is stored, and the decisions that it takes."""
