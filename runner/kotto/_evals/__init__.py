"""Evals: cases tried on a model, scored and compared. Nothing in the core imports this."""
