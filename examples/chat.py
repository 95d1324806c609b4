"""A conversation at the terminal: kotto run examples/chat.py

An empty line or Ctrl-D ends it.
"""

from kotto import Exit, Template, use


class Chat:
    """You are a friendly assistant. Greet the user, then answer each of their messages."""

    # A conversation is no task with an end, and what `say` returns is the user's next message.
    template = Template(
        preamble='Always answer with {"name": "say", "arguments": {"message": "..."}}',
        result="{{value}}",
    )

    @use
    # Say something to the user.
    def say(self, message: str) -> str:
        print(message)
        try:
            answer = input("> ").strip()
        except EOFError:
            answer = ""
        if not answer:
            raise Exit()
        return answer
