"""The ways in which the stubs protocol is adapted to a model. The catalog says which has which."""

from typing import Literal, TypeAlias

from kotto._render import wording

Habit: TypeAlias = Literal[
    "exit_reminder",  # Say after each result how to finish.
    "no_reasoning",  # Leave `reasoning` out of the grammar.
    "guard_strings",  # Ban the punctuation that would follow a number from the start of a string.
    "explain_results",  # Ask for a sentence on each result before the next call, and no thinking.
    "system_override",  # Tell SmolLM3's chat template to add nothing to the system prompt.
]
Habits: TypeAlias = frozenset[Habit]

NEUTRAL: Habits = frozenset()


def explains(habits: Habits) -> bool:
    """Return whether a call that follows a value must give its `reasoning` first."""
    return "explain_results" in habits and "no_reasoning" not in habits


def follow_up(habits: Habits, ending: wording.Ending, *, value: bool) -> str:
    """Return what to say after a result. `value` says that it is not `None`."""
    if explains(habits) and value:
        return wording.explain_result(ending)
    if explains(habits):
        # The model would otherwise repeat its call or, having taken one branch, take the other.
        return wording.go_on_or_finish(ending)
    return wording.next_step(ending) if "exit_reminder" in habits else ""
