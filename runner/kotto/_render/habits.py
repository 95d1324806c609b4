"""The ways in which the stubs protocol is adapted to a model. The catalog says which has which."""

from typing import Literal, TypeAlias

Habit: TypeAlias = Literal[
    "list_calls",  # Ask for all the calls at once, and keep the list as a plan.
    "exit_reminder",  # Say after each result how to finish.
    "no_reasoning",  # Leave `reasoning` out of the grammar.
    "guard_strings",  # Ban the punctuation that would follow a number from the start of a string.
    "explain_results",  # Ask for a sentence on each result before the next call, and no thinking.
    "system_override",  # Tell SmolLM3's chat template to add nothing to the system prompt.
]
Habits: TypeAlias = frozenset[Habit]

NEUTRAL: Habits = frozenset()
