"""A tool on the way to a typed answer: python examples/tool_call.py"""

from dataclasses import dataclass
from typing import Literal

import kotto

STOCK = {"bolts": 340, "nuts": 12, "washers": 0}


@kotto.use
def count_stock(part: Literal["bolts", "nuts", "washers"]) -> int:
    """Find out how many of a part are in the storeroom."""
    return STOCK[part]


@kotto.schema
@dataclass
class Report:
    part: str
    in_stock: int


def main() -> None:
    print(kotto.gen(Report, "How many bolts do we have?", using=[count_stock]))


if __name__ == "__main__":
    main()
