"""The SDK's low-level server, answering from what is published."""

import asyncio
import json
import sys
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias
from urllib.parse import quote

import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_json

from kotto._engine.agents.gates import Gates, Withheld
from kotto._engine.scoping.user_code import TimedOut
from kotto._manifest import exact_json
from kotto._manifest.decoder import Invalid
from kotto._manifest.version import __version__
from kotto._render import offers, published, wording
from kotto._secrets import mask
from kotto._signals import Exit, Feedback, Handoff, Interrupt, OutcomeUnknown, Pause
from kotto.mcp._approval import Approvals, Question
from kotto.mcp._calls import Calls
from kotto.mcp._progress import Progress
from kotto.mcp._published import Published, ServedTool
from kotto.mcp._replies import failure, resource_contents

Context: TypeAlias = ServerRequestContext[Any]
LINE: ContextVar[str] = ContextVar("kotto.mcp.line")
"""The request as read from standard input. The SDK runs a handler in its reader's context."""
_FAILURES = (Exception, SystemExit, asyncio.CancelledError)
"""What user code may raise without ending the server."""
_NO_RUN = "The tool tried to pause or hand over a run, and over MCP it is not part of one."


def sdk_server(served: Published, calls: Calls) -> Server[Any]:
    """Return a server for either transport, and for both eras of the protocol."""
    handlers = _Handlers(served, calls)
    server: Server[Any] = Server(
        served.name,
        version=__version__,
        instructions=served.instructions or None,
        get_tool_input_schema=handlers.input_schema,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources if served.state else None,
        on_list_resource_templates=handlers.list_templates if served.state else None,
        on_read_resource=handlers.read_resource if served.state else None,
    )
    if "opentelemetry.sdk.trace" not in sys.modules:
        # The SDK's one middleware makes spans, at a cost, and here nothing would record them.
        server.middleware.clear()
    if any(tool.bound.declaration.confirm for tool in served.tools.values()):
        security = RequestStateSecurity.ephemeral()
        server.middleware.append(RequestStateBoundary(security, default_audience=served.name))
    return server


class _Handlers:
    def __init__(self, served: Published, calls: Calls) -> None:
        self._served, self._calls = served, calls
        self._approvals = Approvals()
        self._uris = {f"kotto://state/{quote(name, safe='')}": name for name in served.state}

    def input_schema(self, name: str) -> dict[str, Any] | None:
        """Return the schema, if it has arguments that a client must repeat in headers."""
        tool = self._served.tools.get(name)
        given = tool.bound.declaration.schema if tool else None
        return json.loads(given) if given and "x-mcp-header" in given else None

    async def list_tools(self, context: Context, params: object) -> Any:
        definitions, gates = [], Gates(self._served.runner())
        for tool in self._served.tools.values():
            declaration = tool.bound.declaration
            if not declaration.is_gated:
                definitions.append(tool.interface.definition)
            elif (choices := await gates.choices(declaration, tool.bound.owner)) is not None:
                narrowed = offers.narrowed(declaration, choices)
                definitions.append(published.definition(narrowed, tool.bound.types))
        return types.ListToolsResult.model_validate({"tools": definitions})

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        name = params.name
        if (tool := self._served.tools.get(name)) is None:
            names = [k for k, v in self._served.tools.items() if not v.bound.declaration.is_gated]
            return failure(wording.unknown_tool(name[:200], names))
        try:
            return tool.interface.write(await self._value(context, params, tool))
        except Question as question:
            return question.result
        except Withheld:
            return failure(wording.WITHHELD)
        except Invalid as faults:
            return failure(wording.bad_arguments(str(faults)))
        except Feedback as feedback:
            return failure(mask(str(feedback.text), guess=False))
        except TimedOut:
            return failure(wording.timed_out(tool.bound.declaration.timeout or 0))
        except OutcomeUnknown as unknown:
            return failure(wording.outcome_unknown(str(unknown)))
        except (Pause, Handoff):
            return failure(_NO_RUN)
        except _FAILURES as error:
            if _is_cancelled(error):
                raise
            cause = error.error if isinstance(error, Interrupt) else error
            return failure(self._served.report(cause, f"The tool `{name}`"))

    async def _value(
        self, context: Context, params: types.CallToolRequestParams, tool: ServedTool
    ) -> object:
        is_asked = (context.meta or {}).get("progress_token") is not None
        progress = Progress(context.session.report_progress) if is_asked else None
        run_code = self._served.runner(progress.report if progress else None)
        gates = Gates(run_code)
        if await gates.choices(tool.bound.declaration, tool.bound.owner) is None:
            raise Withheld
        values = tool.decode(await _arguments(context, params, tool))
        if tool.bound.declaration.confirm:
            await gates.check(tool.bound, values)
            values = await self._approvals.approved(context, params, tool.bound, values, run_code)
        if tool.bound.declaration.timeout:
            # `inline_tools` would keep the loop from seeing the time pass.
            run_code = run_code._replace(concurrent=True)
        try:
            work = partial(tool.run, values, run_code)
            value = await self._calls.run(tool, work, partial(_is_withdrawn, context))
            if progress:
                await progress.flush()
            return value
        except Exit as end:
            return end.value
        finally:
            if progress:
                progress.close()

    async def list_resources(self, context: Context, params: object) -> types.ListResourcesResult:
        resources = [
            types.Resource(uri=uri, name=name, description=field.text or None)
            for uri, name in self._uris.items()
            for field, _ in [self._served.state[name]]
        ]
        return types.ListResourcesResult(resources=resources)

    async def list_templates(
        self, context: Context, params: object
    ) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if (name := self._uris.get(params.uri)) is None:
            known = f"There is no such resource. These exist: {', '.join(self._uris)}."
            raise MCPError(types.INVALID_PARAMS, known, {"uri": params.uri})
        try:
            contents = resource_contents(params.uri, await self._served.read(name))
        except _FAILURES as error:
            if _is_cancelled(error):
                raise
            told = self._served.report(error, f"The property `{name}`")
            raise MCPError(types.INTERNAL_ERROR, told) from None
        return types.ReadResourceResult(contents=[contents])


async def _arguments(
    context: Context, params: types.CallToolRequestParams, tool: ServedTool
) -> str:
    """Return the arguments as JSON. A decimal needs the digits that the SDK has rounded away."""
    if not (params.arguments and tool.interface.takes_decimals):
        return to_json(params.arguments or {}).decode()
    request = await context.request.body() if context.request else LINE.get()
    return exact_json.dumps(exact_json.loads(request)["params"]["arguments"])


def _is_withdrawn(context: Context) -> bool:
    """Tell a client that cancelled its request from one that left."""
    if context.request and context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        # Here, closing the response is the protocol's one way to cancel.
        return True
    # The SDK's low-level handlers have no public way to ask.
    channel: Any = context.session._request_outbound
    return bool(channel.cancel_requested.is_set())


def _is_cancelled(error: BaseException) -> bool:
    """Tell a cancelled request from user code that has awaited a cancelled task of its own."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and bool(task and task.cancelling())
