"""A new user's repository, whose agent imports a package that is not installed."""

from support.process import command, write_files

AGENT = """\
import warehouse_sdk
from kotto import use


class Stock:
    @use
    # Count what is on the shelf.
    def count(self, item: str) -> int:
        return warehouse_sdk.count(item)
"""
TEST = """\
import kottoc


def test_prompt(prompt_snapshot):
    assert kottoc.render("stock.py") == prompt_snapshot
"""


def test_a_comment_is_wording_a_body_is_nothing_and_a_required_parameter_breaks(
    project, commit, kottoc
):
    def snapshot(*options):
        return command("pytest", "-q", "-p", "no:hypothesispytest", *options, cwd=project)

    write_files(project, {"stock.py": AGENT, "test_stock.py": TEST})
    assert snapshot("--snapshot-update").returncode == 0
    assert kottoc("check", ".").status == 0
    commit({})

    write_files(project, {"stock.py": AGENT.replace("on the shelf", "in the store")})
    failed, diff = snapshot(), kottoc("diff", ".")
    assert failed.returncode == 1 and "in the store" in failed.stdout
    assert diff.status == 0 and "wording     count was reworded" in diff.out

    write_files(project, {"stock.py": AGENT.replace("count(item)", "count(item.lower())")})
    assert snapshot().returncode == 0
    assert kottoc("diff", ".").out.startswith("No prompt changes against HEAD.\n")

    write_files(project, {"stock.py": AGENT.replace("item: str", "item: str, site: str")})
    diff = command("kottoc", "diff", "stock.py", cwd=project)
    assert diff.returncode == 1
    assert "breaking    count.site was added, and is required" in diff.stdout
    assert not list(project.glob("*.kotto.json"))
