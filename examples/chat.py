"""A conversation at the terminal: kotto run examples/chat.py

An empty line or Ctrl-D ends it.
"""

from kotto import Exit, use


class Chat:
    """You are a friendly assistant. Greet the user, then answer each thing that they say."""

    @use
    def say(self, message: str) -> str:
        """Say something to the user.

        Returns:
            What the user says next.
        """
        print(message)
        try:
            answer = input("> ").strip()
        except EOFError:
            answer = ""
        if not answer:
            raise Exit()
        return answer
