"""Testing an agent with no model: scripted replies, and recordings."""

from kotto.testing._recording import recording
from kotto.testing._script import Script, call

__all__ = ["Script", "call", "recording"]
