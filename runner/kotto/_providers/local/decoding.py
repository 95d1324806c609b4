"""All that calls mistral.rs. Only the worker imports this."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mistralrs

from kotto._errors import ContextOverflowError, RequestError, ServerError, UsageError
from kotto._providers.local.loosening import grammars
from kotto._providers.local.store import QUANTISATION
from kotto._providers.local.worker import End, Job, Tell
from kotto._render.terminal import printable

# The stub that mistralrs ships differs from the module in many places.
_engine: Any = mistralrs

# The conversations whose keys and values stay on a GPU. For a CPU's limit, see `engine`.
_REMEMBERED = 2

# In a grammar, these name the tokens that a model which can think puts around its thinking.
_THINKING_MARKS = {"<think>", "</think>"}
_THINKING = r"(<think> /(.|\n)*/ </think> /\s{0,2}/)? "


def cause(error: BaseException) -> str:
    """Return the first line of a library's error, fit to stand in a sentence."""
    line = str(error).strip().partition("\n")[0] or type(error).__name__
    return printable(line[:300]).rstrip(".")


def quantise(folder: Path, target: Path) -> None:
    # Each thread would hold a layer of its own at 32 bits, on top of all the weights.
    os.environ["MISTRALRS_ISQ_SINGLETHREAD"] = "1"
    # On a CPU the engine would widen the weights to 32 bits, at half as much memory again.
    which = _engine.Which.Plain(
        str(folder), write_uqff=str(target / "model.uqff"), dtype=_engine.ModelDType.BF16
    )
    _engine.Runner(which, in_situ_quant=QUANTISATION, token_source="none")


class Loaded:
    def __init__(self, source: str, kept: Path) -> None:
        self._name = f"local:{source}"
        try:
            shards = sorted(map(str, kept.glob("*.uqff")))
            which = _engine.Which.Plain(str(kept), from_uqff=shards)
            self._runner = _engine.Runner(which, prefix_cache_n=_REMEMBERED, token_source="none")
            added = json.loads((kept / "tokenizer.json").read_bytes())["added_tokens"]
        except BaseException as error:  # A panic of the engine is no `Exception`.
            raise UsageError(
                f"Cannot load {self._name} ({cause(error)}). Delete {kept}, and it is made again."
            ) from None
        marks = [re.escape(token["content"]) for token in added if token["special"]]
        self._marks = re.compile("|".join(marks) or "(?!)")
        self._can_think = _THINKING_MARKS.issubset(token["content"] for token in added)

    def answer(self, job: Job, tell: Tell) -> End:
        messages = [{**turn, "content": self._plain(turn["content"])} for turn in job["messages"]]
        *strict, loosest = grammars(job["grammar"]) if job["grammar"] else [None]
        try:
            for grammar in strict:
                try:
                    return _told(self._chunks(job, messages, grammar), tell)
                except ValueError as error:
                    if not str(error).startswith("Invalid grammar"):
                        raise
            return _told(self._chunks(job, messages, loosest), tell)
        except ValueError as error:
            raise self._refusal(cause(error)) from None

    def _plain(self, text: str) -> str:
        """Break the marks that end or open a turn, which the tokeniser would find in any text."""
        return self._marks.sub(lambda mark: f"{mark[0][0]} {mark[0][1:]}", text)

    def _chunks(
        self, job: Job, messages: list[dict[str, str]], grammar: str | None
    ) -> Iterator[Any]:
        thinking = job["thinking"] and (self._can_think or not grammar)
        request = _engine.ChatCompletionRequest(
            messages,
            "default",
            stream=True,
            temperature=job["temperature"],
            max_tokens=job["max_tokens"],
            enable_thinking=thinking,
            grammar=grammar and f"start: {_THINKING * thinking}reply\nreply: %json {grammar}",
            grammar_type=grammar and "lark",
        )
        yield from self._runner.send_chat_completion_request(request)

    def _refusal(self, cause: str) -> RequestError:
        if "sequence length" in cause:
            return ContextOverflowError(
                f"The request does not fit the {self._runner.max_sequence_length():,} tokens of"
                f" {self._name}. Send less, or choose a model with a larger window."
            )
        return RequestError(
            f"{self._name} cannot answer ({cause}). It must be a chat model, with a chat template"
            " that takes a system message."
        )


def _told(chunks: Iterator[Any], tell: Tell) -> End:
    begun = False
    for chunk in chunks:
        (choice,) = chunk.choices
        if choice.delta.reasoning_content:
            tell("reasoning", choice.delta.reasoning_content)
        # A model sets its answer off from its thinking with blank lines.
        if text := (choice.delta.content or "").lstrip("" if begun else "\n"):
            begun = True
            tell("text", text)
        if choice.finish_reason in ("stop", "length"):
            usage, details = chunk.usage, chunk.usage.prompt_tokens_details
            return End(
                cut=choice.finish_reason == "length",
                input_tokens=usage.prompt_tokens,
                cached_tokens=details.cached_tokens if details else 0,
                output_tokens=usage.completion_tokens,
            )
    raise ServerError("The embedded engine broke off its reply. Try again.")
