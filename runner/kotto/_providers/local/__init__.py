"""The embedded model. It runs in a process of its own, which `engine` talks to and `worker` is."""
