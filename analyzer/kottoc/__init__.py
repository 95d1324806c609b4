"""kottoc."""
