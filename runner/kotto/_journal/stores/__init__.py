"""Where a journal's rows live: SQLite or Postgres, behind one interface."""
