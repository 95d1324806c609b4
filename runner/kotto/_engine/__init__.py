"""The default effects of the loop, and what a generation runs under."""
