"""What reaches a model through code that the table does not describe, and text that might."""

import pytest

from support.process import write_files

TOOLS = '''\
class BaseTool:
    """An LLM's."""
    input_schema = None
class Weigh(BaseTool):
    name = "weigh"
    def execute(self, grams: int): ...
class Stamp(BaseTool):
    name = "stamp"
    def execute(self): ...
class Shelf:
    def __init__(self, *held): ...
def track(code: str):
    """Find a parcel."""
'''
ANSWER = """\
from pydantic import BaseModel, Field
class Quote(BaseModel):
    cents: int = Field(description="The price by sea.")
"""
SENTENCE = "Say how long the parcel takes when it goes by sea."


def unread(report):
    return [(each["file"], each["line"]) for each in report["gaps"]]


@pytest.mark.parametrize(
    "holder",
    [
        "class Clerk(Base):\n    available_tools = Shelf(Weigh(), Stamp())",
        "class Clerk(Base):\n    tools = Field(default_factory=lambda: Shelf(Weigh(), Stamp()))",
        "clerk = swarm.Agent(tools=[Weigh(), Stamp()])",
        "def ask(llm):\n    return llm.chat(tools=[track, Stamp()])",
    ],
)
def test_a_tool_that_any_holder_loses_is_breaking(changes, holder):
    files = {"kit.py": TOOLS, "desk.py": f"import swarm\nfrom kit import *\n{holder}\n"}
    [entry] = changes(files, ", Stamp()", "")["declarations"]
    assert (entry["file"], entry["changes"][0]["class"]) == ("desk.py", "breaking")
    assert "-stamp" in entry["patch"]


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        ("helpers.bind_structured(llm, Quote, 'desk')", "wording"),
        ("llm.ask('How much?', response_format=Quote)", "wording"),
        ("types.GenerateContentConfig(response_schema=Quote)", "wording"),
        ("llm.ask(messages=[], response_model=Quote)", "wording"),
        ("llm.add_api_route('/quote', print, response_model=Quote)", "unchanged"),
    ],
)
def test_an_output_type_is_read_whoever_is_given_it(changes, call, verdict):
    source = f"import helpers, types\nfrom shapes import Quote\ndef ask(llm):\n    return {call}\n"
    report = changes({"shapes.py": ANSWER, "desk.py": source}, "by sea", "by air")
    assert report["verdict"] == verdict


@pytest.mark.parametrize(
    "schema",
    [
        "{'type': 'object', 'required': ['towns'], 'properties': {'towns': {'type': 'array',"
        " 'description': 'Where to.', 'items': {'type': 'string'}}}}",
        "fields(towns=ArraySchema(StringSchema(), description='Where to.'), required=['towns'])",
    ],
)
def test_a_class_decorator_gives_the_schema(listed, schema):
    source = f"""{TOOLS}
def fields(required, **given):
    return {{"required": required, "properties": {{k: as_json(v) for k, v in given.items()}}}}
SCHEMA = {schema}
@with_parameters(SCHEMA)
class Send(BaseTool):
    name = "send"
    def execute(self, **given): ...
"""
    towns = {"type": "array", "description": "Where to.", "items": {"type": "string"}}
    found = listed(source)["send"]["parameters"]
    assert (found["properties"], found["required"]) == ({"towns": towns}, ["towns"])


def test_a_function_that_is_wrapped_under_a_condition_is_listed(listed):
    source = '''\
from fastmcp import FastMCP
from elsewhere import cached
def serve(server: FastMCP, is_slow):
    def find(code: str):
        """Find a parcel."""
    chosen = find
    if is_slow:
        chosen = cached(chosen)
    server.tool(chosen, name="track")
'''
    assert listed(source)["track"]["description"] == "Find a parcel."


def test_a_subclass_of_an_unknown_packages_tool_is_a_gap(project, kottoc):
    source = "from hive import BaseTool\nclass Send(BaseTool):\n    def run(self): ...\n"
    write_files(project, {"desk.py": source})
    assert "`hive.BaseTool` is of no framework" in kottoc("list", ".").err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("desk/skills/quote/SKILL.md", SENTENCE),
        ("desk/templates/clerk/quote.md", SENTENCE),
        ("desk/prompts/billing/quote.txt", SENTENCE),
        ("desk/prompts.yaml", f"quote: {SENTENCE}"),
        ("desk/modes/brief.yml", f"token: by sea\nprompt: |\n  {SENTENCE}"),
        ("desk/staff.toml", f'[[clerks]]\ntoken = "by sea"\nsystem_prompt = "{SENTENCE}"'),
    ],
)
def test_prompt_files_are_known_by_their_place_or_their_keys(changes, name, text):
    report = changes({"desk/__init__.py": "", name: text}, "by sea", "by air")
    [entry] = report["declarations"]
    assert "goes by air" in entry["patch"]
    assert "token" not in entry["patch"]
    assert report["gaps"] == []


def test_the_other_settings_beside_a_prompt_are_no_change(changes):
    report = changes({"brief.yml": f"retries: 3\nprompt: {SENTENCE}"}, "3", "4")
    assert (report["verdict"], report["gaps"]) == ("unchanged", [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("desk.py", f"def ask(queue):\n    queue.put('{SENTENCE}')"),
        ("desk.py", f"def ask(queue, who):\n    queue.put(f'{{who}}: {SENTENCE}')"),
        ("rules/tone.md", f"# Tone\n{SENTENCE}"),
        ("staff.yaml", f"clerk:\n  brief: {SENTENCE}"),
    ],
)
def test_prose_that_changed_and_was_not_compared_is_a_gap(changes, kottoc, name, text):
    report = changes({name: text}, "by sea", "by air")
    assert (report["verdict"], unread(report)) == ("unchanged", [(name, 2)])
    assert "in what could be read" in kottoc("diff", ".").out


def test_prose_that_was_removed_unread_is_a_gap(changes):
    assert unread(changes({"desk.py": f"put('{SENTENCE}')"}, SENTENCE, "")) == [("desk.py", 0)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("desk.py", f"def ask():\n    '''{SENTENCE}'''"),
        ("desk.py", f"def ask():\n    raise ValueError('{SENTENCE}')"),
        ("desk.py", f"def ask(self):\n    self.logger.info('{SENTENCE}')"),
        ("desk.py", f"print('{SENTENCE}')"),
        ("desk.py", f"SYSTEM_PROMPT = '{SENTENCE}'"),
        ("staff.yaml", f"# {SENTENCE}"),
        ("desk.py", f"getLogger('desk').debug('{SENTENCE}')"),
        ("README.md", SENTENCE),
        ("TODO.md", SENTENCE),
        ("docs/guide/post.md", SENTENCE),
        ("test/sample.txt", SENTENCE),
    ],
)
def test_prose_for_people_and_prose_that_is_shown_are_no_gaps(changes, name, text):
    assert changes({name: text}, "by sea", "by air")["gaps"] == []


@pytest.mark.parametrize(
    "source",
    [
        f"def ask(town):\n    return clerk_agent.run(f'{{town}}: {SENTENCE}')",
        f"def ask():\n    return Runner.run(clerk, '{SENTENCE}')",
        f"def ask():\n    return team.run_stream(task='{SENTENCE}')",
        f"def ask():\n    return [UserMessage(content='{SENTENCE}', source='user')]",
        f"class Clerk(BaseChatAgent):\n    DEFAULT_DESCRIPTION = '{SENTENCE}'",
    ],
)
def test_what_an_agent_is_asked_or_chosen_by_is_compared(changes, source):
    [entry] = changes({"desk.py": source}, "by sea", "by air")["declarations"]
    assert "goes by air" in entry["patch"]


def test_an_approval_mode_that_is_turned_off_is_breaking(changes):
    source = """\
from agent_framework import tool
@tool(approval_mode="always_require")
def refund(order: int): ...
desk = client.as_agent(instructions="Be brief.", tools=[refund])
"""
    assert changes({"desk.py": source}, "always", "never")["verdict"] == "breaking"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("news=True", "news=False", "wording"),
        ("'quote'", "'rate'", "wording"),
        ("k1", "k2", "unchanged"),
    ],
)
def test_what_chooses_a_librarys_tools_is_compared(changes, old, new, verdict):
    source = """\
from agno.agent import Agent
from agno.tools.money import Money
desk = Agent(tools=[Money(news=True, include_tools=['quote'], api_key='k1')])
"""
    report = changes({"desk.py": source}, old, new)
    assert report["verdict"] == verdict
    assert "k1" not in str(report["declarations"])


@pytest.mark.parametrize("package", ["helpers", "agents"])
def test_imports_are_found_where_an_application_is_started(changes, package):
    files = {
        "apps/post/jobs/daily.py": (
            f"from agno.agent import Agent\nfrom {package}.kit import track\n"
            "desk = Agent(tools=[track])\n"
        ),
        f"apps/post/{package}/kit.py": TOOLS,
    }
    [entry] = changes(files, "code: str", "code: int")["declarations"]
    assert (entry["name"], entry["changes"][0]["class"]) == ("track", "breaking")
