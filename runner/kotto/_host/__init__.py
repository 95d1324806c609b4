"""The machine that kotto runs on: its files, the user's settings, the terminal, the network."""
