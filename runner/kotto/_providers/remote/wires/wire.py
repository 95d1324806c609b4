"""What the three HTTP wires have in common."""

import base64
import json
import re
from abc import ABC, abstractmethod
from typing import Any

import httpx2

from kotto import _errors as errors
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Image, Message
from kotto._manifest.version import __version__
from kotto._providers.remote.draft import Draft
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.names import tool_name
from kotto._providers.remote.schemas import fit
from kotto._providers.remote.sealing import Opened, Seals, extends
from kotto._providers.remote.target import Options, Target, log
from kotto._providers.remote.wires import http
from kotto._render.schema import Json

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
# Keys that kotto adds by itself and can do without, and how a server that refuses one says so.
_DISPENSABLE = {
    "tool_choice": r"tool.choice",
    "stream_options": r"stream_options",
    "include": r"encrypted.content.*not supported",
    "prompt_cache_key": r"prompt_cache_key",
    "cache_control": r"cache_control",
}


class Reader(ABC):
    """Reads one answer into a draft. JSON of another shape than the wire's is a malformed reply."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.ended = False

    def whole(self, body: Any) -> None:
        self._read(self.read_whole, body)

    def event(self, event: Any) -> None:
        if event is None:
            self.read_done()
        else:
            self._read(self.read_event, event)

    def _read(self, read: Any, value: Any) -> None:
        try:
            first = value[0] if isinstance(value, list) else value
            if first.get("error") or "error" in (first.get("type"), first.get("object")):
                raise parse_error(first)
            read(value)
        except (LookupError, TypeError, AttributeError, RecursionError):
            raise Fault(errors.MalformedReplyError, f"it has an unknown shape: {value}") from None

    @abstractmethod
    def read_whole(self, body: Json) -> None: ...

    @abstractmethod
    def read_event(self, event: Json) -> None: ...

    def read_done(self) -> None:
        self.ended = True

    @abstractmethod
    def state(self) -> tuple[Any, bool]:
        """What must go back with this reply, and whether it is bound to the request."""

    def recover(self, fault: Fault) -> bool:
        """Fill the draft from an error, if it holds a reply."""
        return False


class Wire(ABC):
    path: str
    history_key = b"messages"
    reader: type[Reader]

    def __init__(self, target: Target, options: Options, timeout: float) -> None:
        self.target = target
        self.options = options
        self._timeout = timeout
        self._refused: set[str] = set()
        self._seals = Seals(target)
        # A step's cost must not grow with the history, so what was sent before is kept as bytes.
        self._last: Request | None = None
        self._tools = b""
        self._written: list[bytes] = []
        self._settled = 0
        self._names: dict[str, str] = {}
        try:
            base = httpx2.URL(target.url)
        except httpx2.InvalidURL:
            raise errors.UsageError(
                f"{target.server} is not a valid address. Correct it."
            ) from None
        self._url = base.copy_with(path=self.endpoint(base.path.rstrip("/")))
        self._headers = {"content-type": "application/json", "user-agent": f"kotto/{__version__}"}
        if base.userinfo:
            login = base64.b64encode(f"{base.username}:{base.password}".encode()).decode()
            self._headers["authorization"] = f"Basic {login}"
        self._headers |= {name: value for name, value in self.headers().items() if value}

    def endpoint(self, base: str) -> str:
        return base.removesuffix(self.path) + self.path

    def headers(self) -> dict[str, str]:
        key, organization = self.target.key, self.target.organization
        return {"authorization": key and f"Bearer {key}", "openai-organization": organization}

    @abstractmethod
    def tool(self, name: str, description: str, parameters: Json) -> Json: ...

    @abstractmethod
    def turns(self, messages: Opened) -> list[Json]: ...

    @abstractmethod
    def settings(self, request: Request, forced: bool, stream: bool) -> Json:
        """All but the model, the tools and the history. Keys whose value is None are left out."""

    def opening(self, system: str) -> list[Json]:
        """What stands in the history before the first message."""
        return []

    async def ask(self, request: Request, draft: Draft) -> None:
        if not extends(request, self._last):
            self._begin(request)
        self._last = request
        draft.tool_names = self._names
        forced = self.options.force_calls and request.must_call and bool(request.tools)
        head = {"model": self.target.model or None, **self.settings(request, forced, draft.streams)}
        head = {k: v for k, v in head.items() if v is not None and k not in self._refused}
        history = b'"%s":[%s]' % (self.history_key, self._history(request))
        body = b"{%s}" % b",".join(filter(None, [_json_fragment(head), self._tools, history]))
        reader = self.reader(draft)
        try:
            await http.post(self._url, self._headers, body, reader, self._timeout)
        except Fault as fault:
            if reader.recover(fault):
                return
            if draft.size or not (key := _refused_key(fault, head)):
                raise
            log.info("%s refuses `%s`, so it is asked without.", self.target.name, key)
            self._refused.add(key)
            return await self.ask(request, draft)
        draft.sealed = self._seals.seal(*reader.state(), request)

    def _begin(self, request: Request) -> None:
        subset = self.target.capabilities.schemas
        tools = [
            self.tool(tool_name(tool.name), tool.description, fit(tool.parameters, subset))
            for tool in request.tools
        ]
        self._tools = _json_fragment({"tools": tools}) if tools else b""
        self._names = {tool_name(tool.name): tool.name for tool in request.tools}
        self._written, self._settled = [_json_fragment(self.opening(request.system))], 0

    def _history(self, request: Request) -> bytes:
        """What precedes the model's last turn can no longer merge with more, so it is kept."""
        fresh = self._seals.open(request, self._settled)
        spoke = [at for at, (message, _) in enumerate(fresh) if is_turn(message)]
        cut = spoke[-1] if spoke else 0
        self._written.append(_json_fragment(self.turns(fresh[:cut])))
        self._settled += cut
        return b",".join(filter(None, [*self._written, _json_fragment(self.turns(fresh[cut:]))]))


def is_turn(message: Message) -> bool:
    """Whether this is the model's, with something in it. Servers refuse an empty one."""
    return message.role == "assistant" and bool(message.calls or message.text.strip())


def _json_fragment(value: Json | list[Json]) -> bytes:
    """JSON without its outer brackets. Half a surrogate pair, which providers refuse, becomes ?."""
    return _ENCODER.encode(value)[1:-1].encode(errors="replace")


def _refused_key(fault: Fault, body: Json) -> str | None:
    if fault.kind is errors.RequestError:
        for key, words in _DISPENSABLE.items():
            if key in body and re.search(words, fault.detail[:4_000], re.IGNORECASE):
                return key
    return None


def drop_none(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def as_user(message: Message) -> str:
    """The text for a user turn. Many servers drop or refuse a second system message."""
    return f"<system>\n{message.text}\n</system>" if message.role == "system" else message.text
