"""Another program's tools, over MCP: python examples/clock.py

It needs the extra `mcp`, and `pip install mcp-server-time`. The model reads clock.mcp.json, and a
server whose tools differ from that file is refused.
"""

from dataclasses import dataclass
from pathlib import Path

import kotto

clock = kotto.mcp.Server(
    # The server writes its local zone into its descriptions, so that is fixed here.
    command=["mcp-server-time", "--local-timezone", "UTC"],
    pin=Path(__file__).with_name("clock.mcp.json"),
)


@kotto.schema
@dataclass
class Now:
    datetime: str
    day_of_week: str


def main() -> None:
    with clock:
        print(kotto.gen(Now, "Get the current time in Asia/Tokyo.", using=[clock]))


if __name__ == "__main__":
    main()
