"""What a `kotto.Model` of your own is given, and gives back."""

from kotto._conversation.exchange import Delta, Reply, Request, ToolDefinition

__all__ = ["Delta", "Reply", "Request", "ToolDefinition"]
