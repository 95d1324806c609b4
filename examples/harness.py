"""A picture and a follow-up through a coding harness, on your own login.

    python examples/harness.py claude-code photo.png

It needs the extra of the same name: `claude-code` or `codex`.
"""

import sys
from dataclasses import dataclass

import kotto


@kotto.schema
@dataclass
class Caption:
    subject: str  # What the picture shows.
    colours: list[str]  # The main ones.


def main(model: str, picture: str) -> None:
    chat = kotto.Chat(kotto.Config(model=model))
    print(chat.gen(Caption, "Caption this picture.", kotto.Image.from_file(picture)))
    print(chat.gen(str, "Suggest a title for it."))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
