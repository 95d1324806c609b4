"""The variables in a servers file: the environment's, the editors' own, and VS Code's inputs."""

import getpass
import os
import re
from pathlib import Path
from typing import Any

from kotto._errors import UsageError
from kotto._host import person
from kotto._render.terminal import printable

_EDITOR_FOLDERS = (".vscode", ".cursor", ".gemini")
_VARIABLE = re.compile(r"\$\{([^}]*)\}|\$([A-Za-z_]\w*)")
_LONE_VARIABLE = re.compile(r"(Bearer )?\$([A-Z_][A-Z0-9_]*)")


class Variables:
    def __init__(self, file: Path, inputs: object) -> None:
        self.file = file
        folder = Path(os.path.abspath(file)).parent
        self.is_editors = folder.name in _EDITOR_FOLDERS
        self.workspace = folder.parent if self.is_editors else folder
        if self.is_editors and self.workspace == Path.home():
            # The file is the user's own, for whichever project is open.
            self.workspace = Path.cwd()
        self._is_geminis = folder.name == ".gemini" or file.name == "settings.json"
        listed = inputs if isinstance(inputs, list) else []
        self._inputs = {str(each.get("id")): each for each in listed if isinstance(each, dict)}
        self._known = {
            **dict.fromkeys(["workspaceFolder", "workspaceRoot"], str(self.workspace)),
            **dict.fromkeys(["pathSeparator", "/"], os.sep),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": str(Path.home()),
            "cwd": os.getcwd(),
        }

    def expand(self, value: Any) -> Any:
        """Return a value with its variables filled in, and its numbers as text."""
        if isinstance(value, dict):
            return {key: self._expand_setting(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.expand(each) for each in value]
        if type(value) in (int, float):
            return str(value)
        return _VARIABLE.sub(self._fill, value) if isinstance(value, str) else value

    def _expand_setting(self, value: Any) -> Any:
        """In `env` and `headers`, a value that is only `$NAME` is a variable in any file."""
        if isinstance(value, str) and (lone := _LONE_VARIABLE.fullmatch(value)):
            return (lone[1] or "") + self._value(lone[2])
        return str(value).lower() if isinstance(value, bool) else self.expand(value)

    def _fill(self, found: re.Match[str]) -> str:
        if found[2]:
            # To the other programs this is text, as in a password or in a script for `sh -c`.
            return os.environ.get(found[2], found[0]) if self._is_geminis else found[0]
        if found[1].startswith("input:"):
            return self._input(found[1].removeprefix("input:"))
        return self._known.get(found[1]) or self._value(found[1].removeprefix("env:"))

    def _value(self, written: str) -> str:
        name, has_default, default = written.partition(":-")
        value = os.environ.get(name, str(self.workspace) if name == "CLAUDE_PROJECT_DIR" else None)
        if has_default:
            return value or default
        if ":" in name:
            raise UsageError(f"Only the editor knows ${{{name}}}. Write ${{NAME}} in its place.")
        if value is None:
            raise UsageError(
                f"The variable {name} is not set. Set it, or write ${{NAME:-default}}."
            )
        return value

    def _input(self, name: str) -> str:
        """Return an input from the environment, or else from its default or the terminal."""
        variable = "MCP_INPUT_" + re.sub(r"\W", "_", name, flags=re.ASCII).upper()
        about = self._inputs.get(name, {})
        if (value := os.environ.get(variable, about.get("default"))) is not None:
            return str(value)
        key = f"input:{name}"
        if key not in self._known and person.is_present():
            question = f"{about.get('description') or name}:"
            ask = person.ask if about.get("password") is False else _ask_unseen
            self._known[key] = ask(question)
        if not self._known.get(key):
            raise UsageError(f"It needs the input {name!r}. Set the variable {variable}.")
        return self._known[key]


def _ask_unseen(question: str) -> str:
    return getpass.getpass(f"{printable(question)} ")
