"""Ranking tools for a query. It knows them only as text."""
