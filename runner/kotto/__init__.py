"""Give a language model your Python code: agents, typed generation and typed prompts.

Names are imported on first use, so that marking a function, or starting the compiler, costs
almost nothing. The stub file beside this one lists them for type checkers.
"""

import typing as _typing
from importlib import import_module as _import_module

from kotto._manifest.version import __version__ as __version__

# The compiler reads this file and not the stub, and these types stand in users' declarations.
if _typing.TYPE_CHECKING:
    from kotto._api.web import Request as Request
    from kotto._api.web import Response as Response

_HOMES = {
    "_api.actor": ("Actor",),
    "_api.chat": ("Chat", "Snapshot"),
    "_api.one_shot": ("agen", "arun", "astream", "gen", "run", "stream"),
    "_api.options": ("AgentOptions",),
    "_api.prompt": ("Prompt",),
    "_api.scopes": ("configure", "current_config", "enable", "forget", "fresh"),
    "_api.serving": ("handler",),
    "_api.spending": ("Spent", "token_budget", "track"),
    "_api.web": ("Request", "Response"),
    "_config": ("Config",),
    "_conversation.history": ("History",),
    "_conversation.messages": ("Image", "Message"),
    "_conversation.usage": ("Usage",),
    "_engine.enablements": ("Instruction", "Mode", "Observer", "Thought", "Turn"),
    "_engine.tool": ("Tool", "tools"),
    "_errors": (
        "ActorClosedError",
        "ApprovalError",
        "ArgumentError",
        "AuthenticationError",
        "BudgetError",
        "ContextOverflowError",
        "FailedTurnsError",
        "KottoError",
        "MalformedReplyError",
        "ManifestError",
        "OutputLimitError",
        "PromptError",
        "ProviderError",
        "QuotaError",
        "RateLimitError",
        "RefusalError",
        "ReplayError",
        "ReplyTooLargeError",
        "RequestError",
        "RequestTimeoutError",
        "ScriptError",
        "ServerError",
        "StepLimitError",
        "StreamError",
        "TransportError",
        "UsageError",
    ),
    "_manifest.declarations": ("Template",),
    "_marks": ("Use", "schema", "use"),
    "_signals": ("Exit", "Feedback", "Interrupt"),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> object:
    if name in ("testing", "toolbox"):
        return _import_module(f"kotto.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'kotto' has no attribute {name!r}")
    value = globals()[name] = getattr(_import_module(f"kotto.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
