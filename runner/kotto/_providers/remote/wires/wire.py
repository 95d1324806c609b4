"""What the three HTTP wires have in common."""

import logging
from abc import ABC, abstractmethod
from typing import Any

from kotto import _errors as errors
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto._host.log import LOG
from kotto._manifest import exact_json
from kotto._providers.remote.draft import Draft
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.names import SentTools
from kotto._providers.remote.sealing import Opened, Seals, extends
from kotto._providers.remote.target import Options, Target
from kotto._providers.remote.wires import deferring, http, refusals
from kotto._providers.remote.wires.content import is_turn
from kotto._render.schema import Json


class Reader(ABC):
    """Reads one answer into a draft. JSON of another shape than the wire's is a malformed reply."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.ended = False

    @property
    def is_thinking(self) -> bool:
        """Whether a block of reasoning is open. The model may then be silent for a long time."""
        return False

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
        """Return what must go back with this reply, and whether it is bound to the request."""

    def recover(self, fault: Fault) -> bool:
        """Fill the draft from an error, if it holds a reply."""
        return False


class Wire(ABC):
    """Writes one generation's requests, and sends them."""

    path: str
    version_prefix = ""
    """Goes before the path, unless the base URL already ends in it."""
    history_key = "messages"
    reader: type[Reader]

    def __init__(self, target: Target, options: Options, timeout: float) -> None:
        self.target = target
        self.options = options
        self._timeout = timeout
        self._corrections: dict[str, Json] = {}
        """By the field that the server refused."""
        self._seals = Seals(target)
        self._stale_before = 0
        """The reasoning state of the messages before this one was refused."""
        # A step's cost must not grow with the history, so what was sent before is kept as bytes.
        self._last: Request | None = None
        self._tools = SentTools()
        self._tools_json = b""
        self._defers = target.capabilities.deferred_tools
        self._deferred: dict[str, Json] = {}
        """The definitions that messages declare, by the tools' own names."""
        self._written: list[bytes] = []
        self._settled = 0
        for key in target.extra_body.keys() & {self.history_key, "tools"}:
            raise errors.UsageError(f"kotto writes `{key}` itself. Take it out of `extra_body`.")
        for name in target.headers.keys() & {"content-length", "transfer-encoding"}:
            raise errors.UsageError(f"kotto writes `{name}` itself. Take it out of `headers`.")
        self._sender = self._create_sender()

    def _create_sender(self) -> http.Sender:
        """Return what carries the requests. Each is slow to import, so only that one is loaded."""
        target, prefix = self.target, self.version_prefix
        if target.client is not None:
            from kotto._providers.remote.wires.sdk import SdkSender

            return SdkSender(target, prefix + self.path, self._timeout)
        if target.provider.name == "openai":
            from kotto._providers.remote.wires.openai_sender import OpenAISender

            return OpenAISender(target, prefix, self.path, self.headers())
        from kotto._providers.remote.wires.connections import DirectSender

        return DirectSender(target, prefix, self.path, self.headers())

    def headers(self) -> dict[str, str]:
        key, organization = self.target.key, self.target.organization
        return {"authorization": key and f"Bearer {key}", "openai-organization": organization}

    @abstractmethod
    def tool(self, name: str, description: str, parameters: Json) -> Json: ...

    @abstractmethod
    def turns(self, messages: Opened) -> list[Json]: ...

    @abstractmethod
    def settings(self, request: Request, forced: bool, stream: bool) -> Json:
        """Return all but the model, the tools and the history. A None value is left out."""

    def opening(self, system: str) -> list[Json]:
        """Return what stands in the history before the first message."""
        return []

    def can_declare(self, message: Message, request: Request) -> bool:
        """Return whether the tools that a message brings can be declared at its place."""
        return False

    def listed(self, up_front: list[Json]) -> list[Json]:
        """Return the request's `tools`, given the definitions of those that are not deferred."""
        return up_front

    @property
    def _finder(self) -> str:
        """The name of `find_tools`, if its results are to declare tools."""
        return self._tools.finder if self._defers else ""

    def _declared_by(self, message: Message) -> list[Json]:
        return [self._deferred[name] for name in message.tools if name in self._deferred]

    async def ask(self, request: Request, draft: Draft) -> None:
        request = deferring.placed(request, lambda m: self._defers and self.can_declare(m, request))
        if not extends(request, self._last):
            self._begin(request)
        self._last = request
        draft.tools = self._tools
        fields = self._fields(request, draft.streams)
        history = b'"%s":[%s]' % (self.history_key.encode(), self._history(request))
        body = b"{%s}" % b",".join(
            filter(None, [_json_fragment(fields), self._tools_json, history])
        )
        reader = self.reader(draft)
        try:
            await http.post(self._sender, body, reader, self._timeout)
        except Fault as fault:
            if reader.recover(fault):
                return
            if draft.size or not self._correct(fault, request, fields):
                raise
        else:
            draft.sealed = self._seals.seal(*reader.state(), request)
            return
        await self.ask(request, draft)

    def _fields(self, request: Request, stream: bool) -> Json:
        forced = self.options.force_calls and request.must_call and bool(request.tools)
        model = self.target.model or None
        fields = drop_none({"model": model, **self.settings(request, forced, stream)})
        for changes in (*self._corrections.values(), self.target.extra_body):
            fields = refusals.merge(fields, changes)
        return fields

    def _correct(self, fault: Fault, request: Request, fields: Json) -> bool:
        """Learn from a refused request. Return whether the next one will differ."""
        if fault.kind is not errors.RequestError:
            return False
        found = refusals.find_correction(fault.detail, fields, self.target.extra_body)
        if found and found[0] not in self._corrections:
            name, self._corrections[name] = found
            level = logging.WARNING if name in refusals.USER_SETTINGS else logging.INFO
            LOG.log(level, "%s refuses `%s`, so it is asked without.", self.target.name, name)
            return True
        if (self._finder or self._deferred) and deferring.is_refused(fault.detail):
            LOG.info("%s refuses deferred tools, so all are declared up front.", self.target.name)
            self._defers, self._last = False, None
            return True
        sent = self._seals.open(request, self._stale_before)
        if refusals.refuses_reasoning(fault.detail) and any(state for _, state in sent):
            LOG.info("%s refuses its earlier reasoning, so it is asked without.", self.target.name)
            self._stale_before, self._last = len(request.messages), None
            return True
        return False

    def _begin(self, request: Request) -> None:
        self._tools = SentTools(request.tools, self.target.capabilities)
        up_front, self._deferred = list[Json](), {}
        for own, sent in zip(request.tools, self._tools.definitions, strict=True):
            written = self.tool(sent.name, sent.description, sent.parameters)
            if own.deferred:
                self._deferred[own.name] = written
            else:
                up_front.append(written)
        tools = self.listed(up_front)
        self._tools_json = _json_fragment({"tools": tools}) if tools else b""
        self._written, self._settled = [_json_fragment(self.opening(request.system))], 0

    def _history(self, request: Request) -> bytes:
        """Return the messages as JSON. What precedes the model's last turn is final, and kept."""
        opened = enumerate(self._seals.open(request, self._settled), self._settled)
        fresh = [
            (self._tools.rename_keys(message), state if at >= self._stale_before else None)
            for at, (message, state) in opened
        ]
        spoke = [at for at, (message, _) in enumerate(fresh) if is_turn(message)]
        if cut := spoke[-1] if spoke else 0:
            self._written.append(_json_fragment(self.turns(fresh[:cut])))
            self._settled += cut
        return b",".join(filter(None, [*self._written, _json_fragment(self.turns(fresh[cut:]))]))


def _json_fragment(value: Json | list[Json]) -> bytes:
    """Return JSON without its outer brackets. A lone surrogate, which providers refuse, is `?`."""
    return exact_json.dumps(value, compact=True)[1:-1].encode(errors="replace")


def drop_none(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}
