"""The two coding programs that can stand in for a server."""
