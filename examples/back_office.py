"""A back office of 300 tools, of which the model is sent only those that it needs.

kotto run examples/back_office.py -- "Archive invoice 812."
"""

from functools import partial

import kotto

RECORDS = """
    account address asset booking budget campaign contact contract coupon customer department
    employee expense invoice lead meeting order parcel payment payslip product project quote
    refund room subscription supplier ticket timesheet vehicle
"""
ACTIONS = {
    "show": "Show",
    "copy": "Make a copy of",
    "approve": "Approve",
    "reject": "Reject",
    "archive": "Archive",
    "restore": "Restore from the archive",
    "lock": "Lock against changes",
    "unlock": "Allow changes to",
    "print": "Print on paper",
    "flag": "Flag for review",
}
BY_ID = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}


def perform(action: str, record: str, id: int) -> None:
    print(f"{action}: {record} {id}")


def agent() -> list[object]:
    # Such a list usually comes from an API's description, or from MCP servers.
    tools = [
        kotto.Tool(  # kotto: ignore[computed-text]
            f"{action}_{record}", f"{text} one {record}.", BY_ID, partial(perform, action, record)
        )
        for record in RECORDS.split()
        for action, text in ACTIONS.items()
    ]
    return [kotto.Instruction("You work in a company's back office."), kotto.Searchable(tools)]
