"""What drives the loop: scopes, user code and requests, for sync and async callers alike."""
