"""Requests into replies: the choice of a model, the wires that reach it, and retries."""
