"""A shop's help desk, built on kotto."""

# kotto: docstrings-only
