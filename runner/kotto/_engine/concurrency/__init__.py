"""Threads and event loops, so that the rest is written once for sync and async callers."""
