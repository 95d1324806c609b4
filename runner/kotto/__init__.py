"""kotto."""
