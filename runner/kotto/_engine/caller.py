"""The one way in which the user's own code is run."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from kotto._engine import scope as scopes
from kotto._engine.runtimes import Runtime, is_async
from kotto._engine.scope import Scope


@dataclass(frozen=True)
class Caller:
    """Runs the user's own code, under the scope that it inherits."""

    scope: Scope
    runtime: Runtime

    async def __call__(self, function: Any, *arguments: Any, behind: Any = None) -> Any:
        """`behind` is the user's function, where `function` only passes the call on to it."""
        inline = is_async(behind or function) or self.scope.config.inline_tools
        with scopes.entered(self.scope.inner()):
            return await self.runtime.call(partial(function, *arguments), inline=inline)
