"""The journal: runs kept in a SQLite file, so that they outlast their process."""
