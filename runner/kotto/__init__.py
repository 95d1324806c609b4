"""Give a language model your Python code: agents, typed generation and typed prompts.

Names are imported on first use, so that marking a function, or starting the compiler, costs
almost nothing. Type checkers and the compiler read the imports below instead.
"""

import sys as _sys
import typing as _typing
from importlib import import_module as _import_module

from kotto._manifest.version import __version__ as __version__

if _typing.TYPE_CHECKING:
    from kotto import events as events
    from kotto import mcp as mcp
    from kotto import models as models
    from kotto import testing as testing
    from kotto import toolbox as toolbox
    from kotto import ui as ui
    from kotto._api.actor import Actor as Actor
    from kotto._api.blocks import Block as Block
    from kotto._api.budgets import CostBudget as CostBudget
    from kotto._api.budgets import TokenBudget as TokenBudget
    from kotto._api.budgets import cost_budget as cost_budget
    from kotto._api.budgets import token_budget as token_budget
    from kotto._api.chat import Chat as Chat
    from kotto._api.chat import Snapshot as Snapshot
    from kotto._api.hooks import Listener as Listener
    from kotto._api.hooks import Mode as Mode
    from kotto._api.hooks import Observer as Observer
    from kotto._api.hooks import Turn as Turn
    from kotto._api.one_shot import agen as agen
    from kotto._api.one_shot import arun as arun
    from kotto._api.one_shot import astream as astream
    from kotto._api.one_shot import gen as gen
    from kotto._api.one_shot import run as run
    from kotto._api.one_shot import stream as stream
    from kotto._api.options import AgentOptions as AgentOptions
    from kotto._api.prompt import Prompt as Prompt
    from kotto._api.scopes import configure as configure
    from kotto._api.scopes import current_config as current_config
    from kotto._api.scopes import enable as enable
    from kotto._api.scopes import forget as forget
    from kotto._api.scopes import fresh as fresh
    from kotto._api.serving import Handler as Handler
    from kotto._api.serving import handler as handler
    from kotto._api.spending import Spent as Spent
    from kotto._api.spending import track as track
    from kotto._api.watching import Watch as Watch
    from kotto._api.watching import watch as watch
    from kotto._api.web import Request as Request
    from kotto._api.web import Response as Response
    from kotto._binding.json_schema import JsonSchema as JsonSchema
    from kotto._config import Config as Config
    from kotto._config import Settings as Settings
    from kotto._conversation.exchange import Model as Model
    from kotto._conversation.history import History as History
    from kotto._conversation.media import Document as Document
    from kotto._conversation.media import Image as Image
    from kotto._conversation.messages import Call as Call
    from kotto._conversation.messages import Message as Message
    from kotto._conversation.messages import Sealed as Sealed
    from kotto._conversation.usage import Usage as Usage
    from kotto._engine.agents.searchable import Searchable as Searchable
    from kotto._engine.agents.tool import Tool as Tool
    from kotto._engine.agents.tool import tools as tools
    from kotto._engine.records.decisions import Edited as Edited
    from kotto._engine.records.decisions import Returned as Returned
    from kotto._engine.records.decisions import WaitingCall as WaitingCall
    from kotto._engine.records.run_info import RunInfo as RunInfo
    from kotto._engine.scoping.call_info import CallInfo as CallInfo
    from kotto._engine.scoping.current_call import current_call as current_call
    from kotto._engine.scoping.enablements import Check as Check
    from kotto._engine.scoping.enablements import Instruction as Instruction
    from kotto._engine.scoping.enablements import Label as Label
    from kotto._engine.scoping.enablements import Resumable as Resumable
    from kotto._engine.scoping.enablements import Thought as Thought
    from kotto._engine.scoping.pausing import Paused as Paused
    from kotto._errors import ActorClosedError as ActorClosedError
    from kotto._errors import ApprovalError as ApprovalError
    from kotto._errors import ArgumentError as ArgumentError
    from kotto._errors import AuthenticationError as AuthenticationError
    from kotto._errors import BudgetError as BudgetError
    from kotto._errors import ContextOverflowError as ContextOverflowError
    from kotto._errors import FailedTurnsError as FailedTurnsError
    from kotto._errors import JournalError as JournalError
    from kotto._errors import KottoError as KottoError
    from kotto._errors import MalformedReplyError as MalformedReplyError
    from kotto._errors import ManifestError as ManifestError
    from kotto._errors import OutputLimitError as OutputLimitError
    from kotto._errors import PromptError as PromptError
    from kotto._errors import ProviderError as ProviderError
    from kotto._errors import QuotaError as QuotaError
    from kotto._errors import RateLimitError as RateLimitError
    from kotto._errors import RefusalError as RefusalError
    from kotto._errors import ReplayError as ReplayError
    from kotto._errors import ReplyTooLargeError as ReplyTooLargeError
    from kotto._errors import RequestError as RequestError
    from kotto._errors import RequestTimeoutError as RequestTimeoutError
    from kotto._errors import ResumeError as ResumeError
    from kotto._errors import RunBusyError as RunBusyError
    from kotto._errors import ScriptError as ScriptError
    from kotto._errors import ServerError as ServerError
    from kotto._errors import StepLimitError as StepLimitError
    from kotto._errors import StreamError as StreamError
    from kotto._errors import TransportError as TransportError
    from kotto._errors import UsageError as UsageError
    from kotto._journal.chat import JournalChat as JournalChat
    from kotto._journal.journal import Journal as Journal
    from kotto._manifest.declarations import Template as Template
    from kotto._marks import OneOf as OneOf
    from kotto._marks import Use as Use
    from kotto._marks import schema as schema
    from kotto._marks import use as use
    from kotto._signals import Exit as Exit
    from kotto._signals import Feedback as Feedback
    from kotto._signals import Handoff as Handoff
    from kotto._signals import Interrupt as Interrupt
    from kotto._signals import OutcomeUnknown as OutcomeUnknown
    from kotto._signals import Pause as Pause

_HOMES = {
    "_api.actor": ("Actor",),
    "_api.blocks": ("Block",),
    "_api.budgets": ("CostBudget", "TokenBudget", "cost_budget", "token_budget"),
    "_api.chat": ("Chat", "Snapshot"),
    "_api.hooks": ("Listener", "Mode", "Observer", "Turn"),
    "_api.one_shot": ("agen", "arun", "astream", "gen", "run", "stream"),
    "_api.options": ("AgentOptions",),
    "_api.prompt": ("Prompt",),
    "_api.scopes": ("configure", "current_config", "enable", "forget", "fresh"),
    "_api.serving": ("Handler", "handler"),
    "_api.spending": ("Spent", "track"),
    "_api.watching": ("Watch", "watch"),
    "_api.web": ("Request", "Response"),
    "_binding.json_schema": ("JsonSchema",),
    "_config": ("Config", "Settings"),
    "_conversation.exchange": ("Model",),
    "_conversation.history": ("History",),
    "_conversation.media": ("Document", "Image"),
    "_conversation.messages": ("Call", "Message", "Sealed"),
    "_conversation.usage": ("Usage",),
    "_engine.records.decisions": ("Edited", "Returned", "WaitingCall"),
    "_engine.scoping.call_info": ("CallInfo",),
    "_engine.scoping.current_call": ("current_call",),
    "_engine.scoping.enablements": ("Check", "Instruction", "Label", "Resumable", "Thought"),
    "_engine.records.run_info": ("RunInfo",),
    "_engine.scoping.pausing": ("Paused",),
    "_engine.agents.searchable": ("Searchable",),
    "_engine.agents.tool": ("Tool", "tools"),
    "_errors": (
        "ActorClosedError",
        "ApprovalError",
        "ArgumentError",
        "AuthenticationError",
        "BudgetError",
        "ContextOverflowError",
        "FailedTurnsError",
        "JournalError",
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
        "ResumeError",
        "RunBusyError",
        "ScriptError",
        "ServerError",
        "StepLimitError",
        "StreamError",
        "TransportError",
        "UsageError",
    ),
    "_journal.chat": ("JournalChat",),
    "_journal.journal": ("Journal",),
    "_manifest.declarations": ("Template",),
    "_marks": ("OneOf", "Use", "schema", "use"),
    "_signals": ("Exit", "Feedback", "Handoff", "Interrupt", "OutcomeUnknown", "Pause"),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}


def _load(name: str) -> object:
    if name in ("events", "mcp", "models", "testing", "toolbox", "ui"):
        return _import_module(f"kotto.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'kotto' has no attribute {name!r}")
    value = globals()[name] = getattr(_import_module(f"kotto.{_HOME_OF[name]}"), name)
    return value


# Hidden from type checkers, which would otherwise take any name for one of kotto's.
if not _typing.TYPE_CHECKING:
    __all__ = sorted(_HOME_OF)
    __getattr__ = _load
    __dir__ = __all__.copy

# `Use[T]` runs no code of kotto's, so a notebook is followed from the cell that imports kotto.
if "IPython" in _sys.modules:
    _import_module("kotto._notebooks").discover()
