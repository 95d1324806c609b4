"""A habit reaches only the models that the catalog gives it to, and `kottoc show` prints it."""

import importlib
import json

import pytest

import kotto
from kotto._providers import catalog
from support.process import command, write_files
from support.servers import Server, calls, says

SMOLLM2, SMOLLM3 = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct", "local"
OTHER = "local:someone/other-model"
SOURCE = '''
from kotto import use


class Services:
    """Look after the services."""

    @use
    def health(self, service: str) -> str:
        return "down"

    @use
    def restart(self, service: str) -> None: ...
'''
HEALTH = {"name": "health", "arguments": {"service": "web"}}
RESTART = {"name": "restart", "arguments": {"service": "web"}}
EXIT = {"name": "exit", "arguments": {}}
REMINDER = "If the task is done, call `exit` now."


@pytest.fixture
def run(project, monkeypatch, request):
    name = f"services_{abs(hash(request.node.name))}"
    write_files(project, {f"{name}.py": SOURCE, "services.py": SOURCE})
    monkeypatch.syspath_prepend(project)
    agent = importlib.import_module(name).Services()
    return lambda **settings: kotto.run(agent, "Mend web.", using=[kotto.Config(**settings)])


def show(project, *words):
    return command("kottoc", "show", "services.py", *words, cwd=project)


@pytest.mark.parametrize("model", [OTHER, "local:HuggingFaceTB/SmolLM2-360M-Instruct"])
def test_another_embedded_model_gets_neutral_wording_and_may_think(run, engine, model):
    engine.replies += HEALTH, RESTART, EXIT
    run(model=model)
    assert engine.texts(2)[3::2] == ['health returned "down"', "restart returned null"]
    assert all(job["thinking"] for job in engine.jobs)
    assert engine.takes(2, {"reasoning": "Again.", **HEALTH})
    assert engine.takes(0, {"name": "health", "arguments": {"service": "'web'"}})


@pytest.mark.parametrize("provider", ["ollama", "llamacpp", "vllm"])
def test_a_served_model_is_not_nudged_to_exit(run, provider):
    with Server(says(json.dumps(HEALTH)), says(json.dumps(EXIT))) as server:
        run(model=f"{provider}:any", base_url=server.url)
    assert server.bodies[1]["messages"][-1]["content"] == 'health returned "down"'


def test_smollm3_explains_each_value_in_place_of_thinking(run, engine):
    engine.replies += HEALTH, {"reasoning": "It is down.", **RESTART}, EXIT
    run(model=SMOLLM3)
    assert engine.texts(0)[0].endswith("/system_override")
    assert [engine.takes(turn, RESTART) for turn in range(3)] == [True, False, True]
    assert engine.texts(1)[-1].startswith('health returned "down"\nIn "reasoning", say')
    assert engine.texts(2)[:4] == engine.texts(1)
    assert json.loads(engine.texts(2)[4])["reasoning"] == "It is down."
    assert engine.texts(2)[5].startswith("restart returned null\nThat call is done. Call `exit`")
    assert not any(job["thinking"] for job in engine.jobs)


@pytest.mark.parametrize("reasoning", ["high", False])
def test_smollm3_thinks_when_given_a_level_and_does_neither_when_off(run, engine, reasoning):
    engine.replies += HEALTH, EXIT
    run(model=SMOLLM3, reasoning=reasoning)
    assert engine.texts(1)[-1] == 'health returned "down"'
    assert engine.jobs[1]["thinking"] is bool(reasoning)
    assert ("/system_override" in engine.texts(1)[0]) is not bool(reasoning)


def test_smollm3_is_told_to_go_on_or_finish_after_a_first_call_without_a_value(run, engine):
    engine.replies += RESTART, EXIT
    run(model=SMOLLM3)
    assert engine.texts(1)[-1].startswith("restart returned null\nThat call is done. Call `exit`")


@pytest.mark.parametrize(
    ("text", "taken"),
    [("}, {", False), ("), ", False), (", ", False), ("", True), (",", True), ('{"a": [1]}', True)],
)
def test_smollm2_cannot_start_a_string_as_if_it_followed_a_number(run, engine, text, taken):
    engine.replies.append(EXIT)
    run(model=SMOLLM2)
    assert engine.takes(0, {"name": "health", "arguments": {"service": text}}) is taken
    assert not engine.takes(0, {"reasoning": "Well.", **EXIT})


def test_a_run_time_tool_keeps_its_references_under_a_habit(engine):
    schema = {"properties": {"n": {"$ref": "#/$defs/N"}}, "$defs": {"N": {"type": "integer"}}}
    engine.replies += {"name": "count", "arguments": {"n": 1}}, EXIT
    tool = kotto.Tool("count", "Count.", schema, lambda n: None)
    kotto.run([tool], "Count.", using=[kotto.Config(model=SMOLLM2)])
    assert not engine.takes(0, {"name": "count", "arguments": {"n": "one"}})


@pytest.mark.parametrize(("settings", "thinks"), [({}, False), ({"reasoning": "high"}, True)])
def test_smollm3_thinks_before_plain_text_only_when_given_a_level(engine, settings, thinks):
    engine.replies.append("Hello")
    kotto.gen(str, "Hi", using=[kotto.Config(model=SMOLLM3, **settings)])
    assert engine.jobs[0]["thinking"] is thinks


def test_a_user_gives_habits_to_a_model_of_their_own(run, engine):
    catalog.user_path().parent.mkdir(parents=True, exist_ok=True)
    catalog.user_path().write_text(
        '[local.models."someone/other-model"]\nlike = "HuggingFaceTB/SmolLM2-1.7B-Instruct"\n'
        '[ollama.models.tiny]\nhabits = ["exit_reminder"]\n'
    )
    engine.replies += RESTART, EXIT
    run(model=OTHER)
    assert engine.texts(1)[-1] == f"restart returned null\n{REMINDER}"
    with Server(says(json.dumps(HEALTH)), says(json.dumps(EXIT))) as server:
        run(model="ollama:tiny", base_url=server.url)
    assert server.bodies[1]["messages"][-1]["content"] == f'health returned "down"\n{REMINDER}'

    catalog.user_path().write_text('[ollama]\nhabits = ["lists"]\n')
    with pytest.raises(kotto.UsageError, match=r"`habits` is .*'exit_reminder'"):
        run(model="ollama")


@pytest.mark.parametrize("model", [SMOLLM2, SMOLLM3, OTHER])
def test_show_prints_the_system_prompt_that_an_embedded_model_reads(run, engine, project, model):
    engine.replies.append(EXIT)
    run(model=model)
    shown = show(project, "--model", model)
    assert shown.stdout == engine.texts(0)[0] + "\n"


def test_show_prints_the_tools_that_a_hosted_model_is_sent(run, project):
    with Server(calls("exit")) as server:
        run(model="anthropic", base_url=server.url, api_key="dummy")
    system, _, tools = show(project, "--model", "anthropic").stdout.partition("\n\n[tools]\n")
    assert system == server.bodies[0]["system"][0]["text"]
    assert [(tool["name"], tool["parameters"]) for tool in json.loads(tools)] == [
        (tool["name"], tool["input_schema"]) for tool in server.bodies[0]["tools"]
    ]


@pytest.mark.parametrize(
    ("words", "message"), [(["nope"], "no provider 'nope'"), (["local", "--tokens"], "Leave out")]
)
def test_show_refuses_what_it_cannot_print(run, project, words, message):
    shown = show(project, "--model", *words)
    assert (shown.returncode, shown.stdout) == (2, "")
    assert message in shown.stderr
