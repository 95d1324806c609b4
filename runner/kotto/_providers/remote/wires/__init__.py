"""The three HTTP protocols."""
