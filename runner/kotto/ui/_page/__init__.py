"""The page of `kotto ui`: its server, and what it shows of a journal."""
