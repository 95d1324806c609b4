"""`--base`: the prompt of a commit, beside today's."""

from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kotto._evals import results
from kotto._evals.results import paired_p_value
from support.plays import plays
from support.process import write_files
from support.servers import calls

SHIP = """
    from kotto import use
    from shop.places import Country

    class {name}:
        @use
        def ship(self, country: Country) -> None: ...
"""
PLACES = """
    from typing import Annotated
    from pydantic import Field
    Country = Annotated[str, Field(description={text!r})]
"""


def case(name, country):
    return {
        "name": name,
        "input": name,
        "calls": [{"name": "ship", "arguments": {"country": country}}],
    }


@pytest.fixture
def change(kotto, project, git, server):
    """Commit a package, and give a function that rewords the module which its agent imports."""

    def write(text, name="Shipping"):
        files = {"agent.py": SHIP.format(name=name), "places.py": PLACES.format(text=text)}
        write_files(project / "shop", {"__init__.py": "", **files})

    def follows_the_description(request):
        country = "DE" if b"A code." in request.data else "Germany"
        return plays({"ship": [calls("ship", country=country)]})(request)

    server.then = follows_the_description
    write("A code.")
    git("add", "-A")
    git("commit", "-qm", "Start")
    return write


def test_broken_and_fixed_cases_come_first_and_nothing_is_checked_out(score, change, git, server):
    change("A name.")
    cases = [{"name": "idle"}, case("ship name", "Germany"), case("ship code", "DE")]
    done = score("shop/agent.py", cases, "--base", "HEAD")
    data = done.data
    assert (done.status, data["broken"], data["fixed"]) == (1, ["ship code"], ["ship name"])
    assert (data["passed"], data["total"], data["p_value"]) == (2, 3, 1)
    assert (data["base"]["passed"], data["base"]["total"]) == (2, 3)
    assert [each["passed"] for each in data["base"]["cases"]] == [1, 0, 1]
    assert git("status", "--short").split() == ["M", "shop/places.py", "??", "cases.jsonl"]

    paid = server.count
    lines = score("shop/agent.py", cases, "--base", "main", form="text").out.splitlines()
    assert [line.split()[0] for line in lines[1:6]] == [
        *("broken", "expected", "called:"),
        *("fixed", "passed"),
    ]
    assert "1 broken, 1 fixed. That may be noise (paired test, p = 1)." in lines
    assert score("shop/agent.py", cases, "--base", "HEAD", "--min-pass", "0.6").status == 0
    assert server.count == paid

    change("Another name.", name="Renamed")
    assert score("shop/agent.py", cases, "--base", "HEAD").data["broken"] == ["ship code"]
    assert server.count == paid * 3 // 2


def test_six_broken_cases_are_more_than_noise(score, change):
    change("A name.")
    cases = [case(f"ship {n}", "DE") for n in range(6)]
    done = score("shop/agent.py", cases, "--base", "HEAD", form="text")
    assert "6 broken, 0 fixed. Worse by more than noise (paired test, p = 0.031)." in done.out


def test_an_unchanged_prompt_is_asked_once_and_an_old_failure_breaks_nothing(score, change, server):
    done = score("shop/agent.py", [case("ship", "FR")], "--base", "HEAD")
    assert (done.status, done.data["passed"], done.data["broken"], server.count) == (0, 0, [], 2)


def test_a_case_for_a_new_tool_fails_at_the_base(score, change, project, server):
    file = project / "shop/agent.py"
    file.write_text(file.read_text() + "\n    @use\n    def track(self) -> None: ...\n")
    server.then = plays({"": [calls("track")]})
    done = score("shop/agent.py", [{"name": "new", "calls": [{"name": "track"}]}], "--base", "HEAD")
    assert (done.status, done.data["fixed"]) == (0, ["new"])


def test_a_base_that_cannot_be_had_is_an_error_before_any_request(score, change, project, server):
    write_files(project, {"new.py": (project / "billing.py").read_text()})
    for target, ref, said in [
        ("billing.py", "nowhere", "git knows no commit `nowhere`"),
        ("new.py", "HEAD", "there is no new.py at HEAD"),
    ]:
        done = score(target, [{}], "--base", ref)
        assert (done.status, server.count) == (2, 0)
        assert said in done.err


@given(st.lists(st.integers(-3, 3).map(lambda n: Fraction(n, 3)), max_size=7))
def test_the_paired_test_counts_every_way_to_flip_the_signs(differences):
    sums = [sum(signs) for signs in product(*((each, -each) for each in differences))]
    extreme = sum(abs(each) >= abs(sum(differences)) for each in sums)
    assert paired_p_value(differences) == extreme / len(sums)


def test_the_approximation_for_many_cases_is_close(monkeypatch):
    differences = [Fraction(1)] * 170 + [Fraction(-1)] * 130
    exact = paired_p_value(differences)
    monkeypatch.setattr(results, "_MOST_EXACT", 0)
    assert paired_p_value(differences) == pytest.approx(exact, abs=0.005)
