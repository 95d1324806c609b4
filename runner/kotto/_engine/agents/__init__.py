"""What is enabled, bound to live objects and to models."""
