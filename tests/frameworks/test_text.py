"""How far the text of instructions is followed, and what is said where it cannot be."""

import pytest

from kottoc import render
from support.process import write_files

HEAD = """\
import json, os, string, textwrap, yaml, jinja2
from importlib import resources
from pathlib import Path
from agents import Agent
from desk.rules import RULE
HERE = Path(__file__).parent
"""
FILES = {
    "pyproject.toml": "",
    ".env": "KEY=opens everything",
    "desk/__init__.py": "",
    "desk/rules.py": "RULE = 'Be kind.'",
    "desk/texts/base.md": b"\xef\xbb\xbfBe brief.\r\nVoil\xc3\xa0 {who}.\r\n",
    "desk/texts/page.j2": "Serve {{ who }}. {% include 'more.j2' %}",
    "desk/texts/more.j2": "And smile.",
    "desk/texts/all.yaml": "clerk:\n  rule: Count twice.\n",
}
BASE = "Be brief.\nVoilà {who}."


@pytest.fixture
def instructions(project):
    def read(source):
        *before, last = source.split("\n")
        agent = f"agent = Agent('a', instructions={last})"
        write_files(project, {**FILES, "desk/agent.py": "\n".join([HEAD, *before, agent])})
        return render("desk/agent.py:agent").removeprefix("[instructions]\n").rstrip("\n")

    return read


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("f'{RULE} It is {today():%F}.'", "Be kind. It is <computed: today()>."),
        ("'{} Serve {who}.'.format(RULE, **load())", "Be kind. Serve <computed: who>."),
        ("'%s Serve %s.' % (RULE, who)", "Be kind. Serve <computed: who>."),
        ("textwrap.dedent(f'  Hi.\\n  {who}').strip()", "Hi.\n<computed: who>"),
        ("string.Template('$a Serve $b.').substitute(a=RULE)", "Be kind. Serve $b."),
        ("'\\n'.join(f'- {each}' for each in ['One', RULE])", "- One\n- Be kind."),
        ("'\\n'.join(f'Serve {each}.' for each in load())", "Serve <computed: each>."),
        ("os.getenv('TEXT', 'Say what you know.')", "<computed: os.getenv()>\nSay what you know."),
        ("lambda context, agent: RULE", "Be kind."),
        (
            "def text(context, agent): return f'Hi {context.name}.'\ntext",
            "Hi <computed: context.name>.",
        ),
        ("def text(tone='dry'): return f'Be {tone}.'\ntext('warm') + text()", "Be warm.Be dry."),
        (
            "def text(short):\n if short: return 'Short.'\n return 'Long.'\n"
            "text(False) + text(ask())",
            "Long.<either> Short. <or> Long.",
        ),
        (
            "def text(user):\n t = 'Hi.'\n if user.vip: t += ' Bow.'\n return t\ntext(load())",
            "Hi.<optional> Bow.</optional>",
        ),
        (
            "def text():\n p = ['Hi.']\n p.append(RULE)\n p += ['Bye.']\n"
            " return ' '.join(p)\ntext()",
            "Hi. Be kind. Bye.",
        ),
        ("if ready(): T = 'Yes.'\nelse: T = 'No.'\nT", "<either> Yes. <or> No."),
        ("T = {'a': 'One.', 'b': 'Two.'}\nT[choose()]", "<either> One. <or> Two."),
        ("def pair(): return 'One.', 'Two.'\na, b = pair()\nb", "Two."),
        (
            "class S:\n def __init__(self, t): self.t = t\n"
            "class T(S):\n def __init__(self): super().__init__('Mine.')\nT().t",
            "Mine.",
        ),
        ("def text(n): return 'Go on. ' + text(n + 1)\ntext(0)", "Go on. <computed: text()>"),
        ("(HERE / 'texts' / 'base.md').read_text(encoding='utf-8')", BASE),
        ("Path('desk/texts/base.md').read_text().format(who='all')", "Be brief.\nVoilà all."),
        ("open(os.path.join(os.path.dirname(__file__), 'texts/base.md')).read()", BASE),
        (
            "def load(name):\n with open(HERE / f'texts/{name}.md') as f:\n  return f.read()\n"
            "load('base')",
            BASE,
        ),
        ("resources.files('desk').joinpath('texts/base.md').read_text()", BASE),
        ("yaml.safe_load(open(HERE / 'texts/all.yaml'))['clerk']['rule']", "Count twice."),
        (
            "env = jinja2.Environment(loader=jinja2.FileSystemLoader(HERE / 'texts'))\n"
            "env.get_template('page.j2').render(who='all')",
            "Serve all. {% include 'more.j2' %}\nAnd smile.",
        ),
        ("f'Work in {HERE}.'", "Work in <computed: __file__>."),
    ],
)
def test_text_is_followed(source, expected, instructions, found):
    assert instructions(source) == expected
    assert found({}) == []


@pytest.mark.parametrize(
    "source",
    [
        "load()",
        "RULE + (HERE / 'gone.md').read_text()",
        "RULE + (HERE / choose()).read_text()",
        "RULE + open('.env').read()",
        "RULE + open('../outside.txt').read()",
        "RULE + (HERE / 'link.txt').read_text()",
        "A = 'x' * 99_999\nRULE + A.replace('x', A)",
    ],
)
def test_what_is_not_read_is_a_gap(source, instructions, project, kottoc):
    (project.parent / "outside.txt").write_text("opens everything")
    (project / "desk").mkdir()
    (project / "desk/link.txt").symlink_to(project.parent / "outside.txt")
    text = instructions(source)
    assert "<computed: " in text and "opens" not in text
    assert kottoc("list", ".").err.count("warning[unread-prompt]") == 1


def test_text_that_doubles_at_each_step_ends_as_a_gap(instructions, kottoc):
    steps = "".join(
        f"def f{n}(a): return f{n + 1}(a) + f{n + 1}(a) * 1 + f{n + 1}(a)\n" for n in range(30)
    )
    doubled = "".join(f"T{n + 1} = T{n} + T{n}\n" for n in range(40))
    assert "<computed: " in instructions(f"{steps}T0 = 'a'\n{doubled}f0(1) + T40")
    assert "unread-prompt" in kottoc("list", ".").err


@pytest.mark.parametrize(
    ("path", "source", "name"),
    [
        ("a.py", "SYSTEM_PROMPT = TEXT", "SYSTEM_PROMPT"),
        ("a.py", "class Bot:\n    instructions: str = TEXT", "Bot.instructions"),
        ("a.py", "def make_prompt(user): return f'{user}: ' + TEXT", "make_prompt"),
        ("a.py", "def ask(): send([{'role': 'system', 'content': TEXT}])", "ask"),
        ("a.py", "def ask(): send(Message(role=Role.SYSTEM, content=TEXT))", "ask"),
        ("a.py", "def ask(llm): llm.invoke(TEXT)", "ask"),
        ("a.py", "chat = ChatPromptTemplate.from_messages([('system', TEXT)])", "chat"),
        ("a.py", "bot = vendor.Bot(system_prompt=TEXT)", "bot"),
        ("prompts.py", "GREETING = TEXT", "GREETING"),
        ("words.py", "GREETING = TEXT", "GREETING"),
        ("prompts/greeting.md", "TEXT", "greeting.md"),
        ("texts/greeting.txt", "TEXT", "greeting.txt"),
    ],
)
def test_a_loose_prompt_is_compared_under_its_own_name(path, source, name, changes):
    settings = {"pyproject.toml": "[tool.kotto]\nprompts = ['texts/**/*.txt', 'words.py']"}
    files = {
        **settings,
        path: source.replace("TEXT", "'Never promise a refund to anyone who asks for it.'"),
    }
    report = changes(files, "Never", "Always")
    [entry] = report["declarations"]
    assert (entry["file"], entry["kind"], entry["name"]) == (path, "text", name)
    assert report["verdict"] == "wording" and "Always promise" in entry["patch"]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "ERROR = 'Never do that again, please, whoever you are.'"),
        ("a.py", "PROMPT_PATH = 'Never land/texts of mine'"),
        ("a.py", "PROMPT_STORE = {'password': 'Never-4-u', 'host': 'db'}"),
        ("a.py", "name = input(prompt='Never mind, what is your name, if I may ask?')"),
        ("docs/prompts/tips.md", "Never write a long prompt."),
        ("prompts/README.md", "Never write a long prompt."),
    ],
)
def test_other_text_is_no_prompt(path, source, changes):
    assert changes({path: source}, "Never", "Always")["verdict"] == "unchanged"


def test_a_prompt_is_reported_once_and_a_move_not_at_all(changes):
    files = {
        "prompts.py": "RULES = 'Never promise a refund to {who}, whatever they say.'",
        "graph.py": "from prompts import RULES\ndef ask(who): SystemMessage(RULES.format(who=who))",
    }
    assert [e["name"] for e in changes(files, "Never", "Always")["declarations"]] == ["RULES"]
    inline = "from agents import Agent\na = Agent('a', instructions='Be kind to all.')"
    named = "PROMPT = 'Be kind to all.'\n" + inline.replace("'Be kind to all.'", "PROMPT")
    assert changes({"a.py": inline}, inline, named)["verdict"] == "unchanged"


def test_a_changed_prompt_file_reaches_the_agent_that_reads_it(changes):
    source = HEAD + "clerk = Agent('a', instructions=(HERE / 'texts/base.md').read_text())"
    files = {**FILES, "desk/agent.py": source, "desk/texts/base.md": "Never be late."}
    [entry] = changes(files, "Never", "Always")["declarations"]
    assert (entry["name"], entry["patch"].splitlines()[-1]) == ("clerk", "+Always be late.")


def test_an_attribute_that_is_made_of_itself_has_an_end(changes):
    source = """\
class Clerk:
    def nudge(self):
        self.next_prompt = f"Try another way than the one that has just failed. {self.next_prompt}"
"""
    report = changes({"desk.py": source}, "another way", "a new way")
    [entry] = report["declarations"]
    assert entry["patch"].count("a new way") <= 2
    assert entry["patch"].endswith("<computed: self.next_prompt>")
