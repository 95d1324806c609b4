"""The smallest agent: kotto run examples/hello.py"""

from kotto import use


class Hello:
    """Greet the world once."""

    @use
    # Print a greeting.
    def hello(self, message: str) -> None:
        print(message)
