"""Spans and metrics, as an application with the OpenTelemetry SDK receives them."""

import asyncio
import hashlib
import json

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import kotto
import kottoc
from kotto import Config, use
from kotto.testing import Script, call
from support.asking import KEY
from support.process import command, write_files
from support.servers import Failure, Server, Turn, calls, says

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Spans:
    def __init__(self):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))

    def named(self, start=""):
        found = (each for each in self.exporter.get_finished_spans() if each.name.startswith(start))
        return sorted(found, key=lambda each: each.start_time)

    def tree(self, parent=None):
        """Each span as its name, or as {name: children}."""
        here = [each for each in self.named() if (each.parent and each.parent.span_id) == parent]
        pairs = [(each.name, self.tree(each.context.span_id)) for each in here]
        return [{name: children} if children else name for name, children in pairs]


@pytest.fixture
def spans(monkeypatch):
    # The global provider can be set only once in a process.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: found.provider)
    found = Spans()
    return found


def own_span(name):
    return trace.get_tracer("app").start_as_current_span(name)


class Depot:
    """Look after the stock."""

    @use
    def count(self, item: str) -> str:
        with own_span("query"):
            return f"three {item}"

    @use
    async def ask(self) -> str:
        with own_span("delegate"):
            return await kotto.agen(str, "How many?", using=[Config(model=Script("Three."))])

    @use(parallel=True, timeout=30)
    def north(self) -> None:
        _in_span("in north")

    @use(parallel=True)
    async def south(self) -> None:
        _in_span("in south")

    @use
    def crash(self) -> None:
        raise KeyError("hush")

    @use(confirm=True)
    def order(self) -> None: ...

    @use
    def hand_over(self) -> None:
        raise kotto.Handoff(Porter())


class Porter:
    @use
    def lift(self) -> None: ...


def _in_span(name):
    with own_span(name):
        pass


def run(*replies, using=(), asynchronous=False):
    using = [Config(model=Script(*replies)), *using]
    if asynchronous:
        return asyncio.run(kotto.arun(Depot(), "Go.", using=using))
    return kotto.run(Depot(), "Go.", using=using)


def at(server, model="openai:gpt-4o", **settings):
    return Config(model=model, base_url=server.url, api_key=KEY, **settings)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_every_span_has_the_right_parent(spans, asynchronous):
    turns = call("count", item="nails"), call("ask"), [call("north"), call("south")], call("exit")
    with own_span("request"):
        run(*turns, asynchronous=asynchronous)
        _in_span("after")
    steps = [
        "chat script",
        {"execute_tool count": ["query"]},
        "chat script",
        {"execute_tool ask": [{"delegate": [{"invoke_agent": ["chat script"]}]}]},
        "chat script",
        {"execute_tool north": ["in north"]},
        {"execute_tool south": ["in south"]},
        "chat script",
    ]
    assert spans.tree() == [{"request": [{"invoke_agent Depot": steps}, "after"]}]


def test_a_streams_span_is_not_current_for_its_reader_and_ends_when_it_is_dropped(spans):
    pieces = kotto.stream(str, "Go.", using=[Config(model=Script("word " * 50))])
    next(pieces)
    _in_span("reader")
    pieces.close()
    assert spans.tree() == [{"invoke_agent": ["chat script"]}, "reader"]
    assert spans.named("invoke")[0].attributes["kotto.run.outcome"] == "cancelled"


def test_a_request_names_its_model_tokens_and_cost(spans):
    heard = []
    with Server(says("Hi.", usage=(1000, 100, 400, 30))) as server:
        kotto.gen(str, "Hi.", using=[at(server, max_tokens=500), kotto.Listener(heard.append)])
    (chat,), (root,) = spans.named("chat gpt-4o"), spans.named("invoke")
    wanted = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.request.max_tokens": 500,
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 100,
        "gen_ai.usage.cache_read.input_tokens": 400,
        "gen_ai.usage.reasoning.output_tokens": 30,
        "server.address": "127.0.0.1",
        "kotto.usage.cost": 0.003,
        "kotto.run.id": heard[0].run_id,
    }
    assert {name: chat.attributes[name] for name in wanted} == wanted
    assert (chat.kind, root.kind) == (trace.SpanKind.CLIENT, trace.SpanKind.INTERNAL)
    assert root.attributes["kotto.run.usage.cost"] == 0.003


def test_usage_summed_over_all_spans_is_what_was_spent(spans):
    with kotto.track() as spent:
        run(call("ask"), call("exit"))
    for name in ("gen_ai.usage.input_tokens", "kotto.run.usage.input_tokens"):
        assert sum(each.attributes.get(name, 0) for each in spans.named()) == (
            spent.total.input_tokens
        )


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("model", "id"), [("compatible:m", "chat"), ("openai:m", "resp_1"), ("anthropic:test", "msg_1")]
)
def test_a_request_names_its_response(spans, model, id, streamed):
    listeners = [kotto.Listener([].append)] * streamed
    with Server(calls("exit")) as server:
        kotto.run(Depot(), using=[at(server, model), *listeners])
    (chat,) = spans.named("chat")
    found = [chat.attributes[f"gen_ai.response.{n}"] for n in ("id", "model", "finish_reasons")]
    assert found == [id, "test", ("tool_call",)]


def test_each_model_that_is_asked_has_a_span_and_a_stopped_request_has_none(spans):
    with Server(Failure(503, f"hush {KEY}"), calls("count", item="x")) as server:
        config = at(server, retries=0, fallback=[at(server, "openai:gpt-4o-mini")])
        with pytest.raises(kotto.BudgetError):
            kotto.run(Depot(), using=[config, kotto.token_budget(27)])
    errors = [(each.name, each.attributes.get("error.type")) for each in spans.named()]
    assert errors == [
        ("invoke_agent Depot", "BudgetError"),
        ("chat gpt-4o", "ServerError"),
        ("chat gpt-4o-mini", None),
        ("execute_tool count", None),
        ("query", None),
    ]
    assert "hush" not in "".join(each.to_json() for each in spans.named())


def test_calls_that_fail_are_errors_and_a_made_up_name_is_no_span(spans):
    run([call("crash"), call("count"), call("hush")], call("count"), call("hush"), call("exit"))
    tools = spans.named("execute_tool")
    assert [(each.name, each.attributes["error.type"]) for each in tools[:2]] == [
        ("execute_tool crash", "KeyError"),
        ("execute_tool count", "not_run"),
    ]
    assert {each.status.status_code for each in tools} == {trace.StatusCode.ERROR}
    (root,) = spans.named("invoke")
    assert root.status.is_ok
    assert "kotto.repair" in [event.name for event in root.events]
    assert "hush" not in "".join(each.to_json() for each in spans.named())


def test_a_pause_is_no_error(spans):
    def later(name, arguments):
        raise kotto.Pause

    with pytest.raises(kotto.Paused):
        run(call("order"), using=[Config(approve=later)])
    (root,) = spans.named("invoke")
    assert (root.attributes["kotto.run.outcome"], root.status.is_ok) == ("paused", True)


@pytest.mark.parametrize("choice", ["", "NO_CONTENT", "SPAN_ONLY"])
def test_content_is_recorded_only_on_opt_in(spans, monkeypatch, choice):
    monkeypatch.setenv(CONTENT, choice)
    photo = kotto.Image("QUJD" * 10)
    with Server(Turn("Counting.", [("count", {"item": "nails"})]), says("Done.")) as server:
        kotto.gen(str, "Hush.", photo, using=[Depot(), at(server)])
    text = "".join(each.to_json() for each in spans.named())
    assert KEY not in text
    assert photo.data not in text
    shown = [word in text for word in ("Hush", "stock", "Counting", "three nails", "Done")]
    assert shown == [choice == "SPAN_ONLY"] * 5
    if choice == "SPAN_ONLY":
        said = json.loads(spans.named("chat")[1].attributes["gen_ai.input.messages"])
        assert [each["role"] for each in said] == ["user", "assistant", "tool"]
        assert said[1]["parts"][1]["arguments"] == {"item": "nails"}


def test_the_prompts_hash_is_that_of_what_kottoc_renders(spans):
    run(call("count", item="x"), call("exit"), using=[kotto.Instruction(lambda: "It is noon.")])
    digest = hashlib.sha256(kottoc.render(f"{__file__}:Depot").encode()).hexdigest()[:16]
    ours = [each for each in spans.named() if each.name != "query"]
    assert {each.attributes["kotto.prompt.hash"] for each in ours} == {digest}
    run(call("exit"), using=[kotto.Instruction("Be brief.")])
    assert spans.named("chat")[-1].attributes["kotto.prompt.hash"] != digest


def test_after_a_handoff_the_spans_name_the_new_prompt(spans):
    run(call("hand_over"), call("exit"))
    names = [each.attributes["gen_ai.prompt.name"] for each in spans.named("chat")]
    assert names == ["Depot", "Porter"]


def test_metrics_need_no_tracer(monkeypatch):
    reader = InMemoryMetricReader()
    provider = MeterProvider(metric_readers=[reader])
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: provider)
    with Server(calls("count", item="x"), calls("exit")) as server:
        kotto.run(Depot(), using=[at(server)])
    found = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    points = {each.name: each.data.data_points for each in found}
    tokens = points.pop("gen_ai.client.token.usage")
    assert {p.attributes["gen_ai.token.type"]: p.sum for p in tokens} == {"input": 40, "output": 14}
    assert {name: [point.count for point in each] for name, each in points.items()} == {
        "gen_ai.client.operation.duration": [2],
        "gen_ai.execute_tool.duration": [1],
        "gen_ai.invoke_agent.duration": [1],
    }


PROGRAM = """
    import sys, kotto
    from kotto.testing import Script
    print(kotto.gen(str, "Hi.", using=[kotto.Config(model=Script("Hello."))]), *sys.modules)
"""


def test_a_program_without_a_tracer_loads_nothing_for_spans_or_prices(tmp_path):
    write_files(tmp_path, {"program.py": PROGRAM})
    loaded = command("python", "program.py", cwd=tmp_path).stdout.split()
    assert loaded[0] == "Hello."
    assert {"opentelemetry", "kotto._telemetry", "genai_prices"}.isdisjoint(loaded)
