"""Declarations into what a model reads: stubs, schemas and wording. Nothing here does I/O."""
