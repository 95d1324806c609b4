"""The exceptions that a tool raises to steer the loop."""

from typing import Any


class Exit(Exception):
    """End the generation, with `value` as its result."""

    def __init__(self, value: Any = None) -> None:
        super().__init__(value)
        self.value = value


class Interrupt(Exception):
    """End the generation, and raise `error` to whoever started it."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(error)
        self.error = error


class Feedback(Exception):
    """Refuse the call, and tell the model `text`."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text


class Handoff(Exception):
    """From a tool: go on with the same conversation under another agent.

    Args:
        *using: The agents, tools and instructions that replace the present ones, and any `Config`.
    """

    def __init__(self, *using: object) -> None:
        super().__init__()
        self.using = using


class Pause(Exception):
    """From a tool or from `Config.approve`: stop the run until someone decides on this call.

    The caller gets `Paused`.
    """


class OutcomeUnknown(Exception):
    """From a tool: it has sent its request, and whether that took effect cannot be known.

    The call is then treated as one that timed out. An MCP server's tool raises it by itself.
    """
