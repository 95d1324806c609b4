"""SmolLM3 in its own tool format, as a model that kotto's loop can drive.

It reads none of kotto's wording and writes under no grammar: its chat template describes the tools,
results come back in the tags that it was trained on, and a reply without a call ends the task.
"""

import asyncio
import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import mistralrs

from kotto import Message, Usage
from kotto._conversation.exchange import Emit, Reply, Request
from kotto._conversation.messages import Call
from kotto._providers.local.store import locate
from kotto._providers.local.threads import limit_threads

SMOLLM3 = "HuggingFaceTB/SmolLM3-3B"
# The engine cannot pass the template its `xml_tools`, so they travel as the system message's lines.
_PRELUDE = (
    '{%- set xml_tools = messages[0].content.split("\\n") -%}'
    '{%- set messages = [{"role": "system", "content": ""}] + messages[1:] -%}'
)
_TODAY, _FIXED_DAY = 'strftime_now("%d %B %Y")', '"08 July 2025"'


class OwnFormat:
    name, protocol, context_window = "own-format:SmolLM3-3B", "native", None

    def __init__(self, max_tokens: int) -> None:
        kept = locate(SMOLLM3).kept
        if not kept.exists():
            raise SystemExit(f"Run anything with --model local:{SMOLLM3} first, to download it.")
        template = (kept / "chat_template.jinja").read_text("utf-8").replace(_TODAY, _FIXED_DAY)
        self._scratch = tempfile.TemporaryDirectory()
        file = Path(self._scratch.name) / "template.jinja"
        file.write_text(_PRELUDE + template, "utf-8")
        limit_threads()
        which = mistralrs.Which.Plain(str(kept), from_uqff=sorted(map(str, kept.glob("*.uqff"))))
        self._runner = mistralrs.Runner(which, jinja_explicit=str(file), token_source="none")
        self._max_tokens = max_tokens

    async def complete(self, request: Request, emit: Emit | None) -> Reply:
        tools = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in request.tools
            if tool.name != "exit"
        ]
        lines = [str({"type": "function", "function": tool}) for tool in tools]
        turns = [{"role": "system", "content": "\n".join(lines)}]
        for each in request.messages:
            form = "<tool_response>\n{}\n</tool_response>" if each.role == "tool" else "{}"
            turns.append({"role": each.role, "content": form.format(each.text)})
        reply = await asyncio.to_thread(self._ask, turns)
        return replace(reply, message=replace(reply.message, calls=_calls(reply.message.text)))

    def _ask(self, turns: list[dict[str, str]]) -> Reply:
        asked = mistralrs.ChatCompletionRequest(
            turns,
            "default",
            stream=True,
            temperature=0,
            max_tokens=self._max_tokens,
            enable_thinking=False,
        )
        chunks = list(self._runner.send_chat_completion_request(asked))
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        usage = chunks[-1].usage
        cached = usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else 0
        return Reply(
            Message("assistant", text),
            Usage(usage.prompt_tokens, usage.completion_tokens, 1, cached),
        )


def _calls(text: str) -> tuple[Call, ...]:
    calls = []
    for written in re.findall(r"<tool_call>(.*?)</tool_call>", text, re.DOTALL):
        try:
            call = json.loads(written)
            calls.append(Call("", call["name"], json.dumps(call.get("arguments", {}))))
        except (ValueError, KeyError, TypeError):
            calls.append(Call("", "unreadable", "{}"))
    return tuple(calls) or (Call("", "exit", "{}"),)
