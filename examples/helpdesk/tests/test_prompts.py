"""What the models read. After a change, run `pytest --snapshot-update` and review the diff."""

import pytest

import kottoc
from helpdesk import agents


@pytest.mark.parametrize("agent", ["Triage", "Billing", "Shipping", "BackOffice"])
def test_prompt(agent, prompt_snapshot):
    assert kottoc.render(f"{agents.__file__}:{agent}") == prompt_snapshot
