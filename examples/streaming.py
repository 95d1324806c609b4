"""Text piece by piece, then objects one by one: python examples/streaming.py"""

from dataclasses import dataclass

import kotto


@kotto.schema
@dataclass
class Capital:
    country: str
    city: str


def main() -> None:
    for piece in kotto.stream(str, "Describe the sea in two sentences."):
        print(piece, end="", flush=True)
    print()

    for capital in kotto.stream(Capital, "List the capitals of France, Japan and Kenya."):
        print(capital)


if __name__ == "__main__":
    main()
