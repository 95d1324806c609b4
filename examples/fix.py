"""Repair a command: kotto run examples/fix.py -- ls --everything

Each command that the model wants to run is shown to you first, and runs only if you agree.
"""

import shlex
import subprocess

from kotto import AgentOptions, Exit, Feedback, Use, use


class Fix:
    """The user's command does not do what they want. Run a corrected command that does."""

    wrong_command: Use[str]
    goal: Use[str]

    def __init__(self, command: str, goal: str) -> None:
        self.wrong_command = command
        self.goal = goal

    @use(confirm=True)
    # Run a command line in the shell.
    def run(
        self,
        explanation: str,  # Start with "To ..., use the option".
        corrected_command: str,
    ) -> None:
        done = subprocess.run(corrected_command, shell=True, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            raise Feedback(f"It ended with status {done.returncode}. {done.stderr}")
        raise Exit()


def agent(options: AgentOptions) -> Fix:
    return Fix(shlex.join(options.argv) or input("Command: "), input("What should it do? "))
