"""The base of a review: its commit, a copy of its files, and what has changed since."""
