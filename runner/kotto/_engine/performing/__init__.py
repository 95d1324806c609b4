"""The effects: the code that performs each step of the state machine."""
