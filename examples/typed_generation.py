"""A model call as a typed value: python examples/typed_generation.py"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

import kotto


@kotto.schema
@dataclass
class Planet:
    name: str
    position: Annotated[int, Field(ge=1, le=8)]  # Counted from the Sun.
    has_rings: bool


def main() -> None:
    print(kotto.gen(Planet, "Describe the planet Saturn."))


if __name__ == "__main__":
    main()
