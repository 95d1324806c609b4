"""Putting a call to the client's user. Each era of the protocol has its own way."""

import json
import os
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from kotto._binding.bound import BoundTool
from kotto._engine.agents.approval import ask_approval, edited_values, question_for, validated_json
from kotto._engine.records.decisions import describe_terms
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._render import wording
from kotto._render.terminal import printable, spelled_call
from kotto._signals import Feedback

MAX_OPEN_QUESTIONS = 1000
_KEY = "approval"
_NO_FIELDS = {"type": "object", "properties": {}}
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
_CANNOT_ASK = "This call needs approval, and this client cannot ask its user. It was not run."
_UNASKED = "That approval was not asked for, or has been used. The call was not run."


class Question(Exception):
    """Ends a modern request with a question. The client repeats the request with the answer."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Approvals:
    def __init__(self) -> None:
        self._open: dict[str, dict[str, Any]] = {}
        """The values that each open question showed. The SDK seals its key to that one call."""

    async def approved(
        self,
        context: ServerRequestContext[Any],
        params: types.CallToolRequestParams,
        tool: BoundTool,
        values: dict[str, Any],
        run_code: UserCodeRunner,
    ) -> dict[str, Any]:
        """Return the values that the user approved, or raise `Feedback` or `Question`."""
        if params.input_responses or params.request_state:
            # Taken out, so that one answer cannot approve a second call.
            if (shown := self._open.pop(params.request_state or "", None)) is None:
                raise Feedback(_UNASKED)
            values, answer = shown, (params.input_responses or {}).get(_KEY)
        else:
            answer = await self._ask(context, tool, values)
        if not (isinstance(answer, types.ElicitResult) and answer.action == "accept"):
            raise Feedback(wording.NOT_APPROVED)
        if run_code.scope.config.approve:
            decision = await ask_approval(question_for(tool, values), run_code)
            if decision.verdict == "edit":
                before, given = validated_json(tool, values), json.dumps(params.arguments or {})
                return await edited_values(tool, decision, before, given, run_code)
            if decision.verdict != "run":
                raise Feedback(f"{wording.NOT_APPROVED} {decision.text}".strip())
        return values

    async def _ask(
        self, context: ServerRequestContext[Any], tool: BoundTool, values: dict[str, Any]
    ) -> types.ElicitResult:
        if not context.session.check_client_capability(_FORMS):
            raise Feedback(_CANNOT_ASK)
        call = spelled_call(tool.declaration.name, json.loads(validated_json(tool, values)))
        terms = describe_terms(question_for(tool, values))
        message = printable(f"Allow {call}?{terms and f' ({terms})'}")
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                return await context.session.elicit_form(message, _NO_FIELDS, context.request_id)
            except MCPError:
                raise Feedback(_CANNOT_ASK) from None
        self._open[key := os.urandom(16).hex()] = values
        if len(self._open) > MAX_OPEN_QUESTIONS:
            del self._open[next(iter(self._open))]
        form = types.ElicitRequestFormParams(message=message, requested_schema=_NO_FIELDS)
        requests: types.InputRequests = {_KEY: types.ElicitRequest(params=form)}
        raise Question(types.InputRequiredResult(input_requests=requests, request_state=key))
