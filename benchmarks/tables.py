"""Does a model read a tool's uniform rows as well in CSV as in compact JSON?

    python benchmarks/tables.py [--model M] [--tables 5]

Each question is asked of the same generated table in both forms, and its answer is computed from
the rows. CSV counts as read equally well if the 95% interval of the paired difference in accuracy
stays above -5 points. Replies are kept in the results folder, so a stopped run goes on.
"""

import csv
import hashlib
import io
import json
import random
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import trials

import kotto

ROWS = 16
MARGIN = 0.05
CITIES = ("Lyon", "Porto", "Osaka", "Quito", "Tunis", "Perth", "Graz", "Pune", "Leeds", "Cork")
ITEMS = ("lamp", "kettle", "rug", "desk", "mirror", "stool", "clock", "vase", "shelf", "fan")


def make_table(dice: random.Random) -> list[dict[str, Any]]:
    numbers = zip(*(dice.sample(range(100, 1000), ROWS) for _ in range(3)), strict=True)
    return [
        {
            "id": id,
            "item": dice.choice(ITEMS),
            "price": price,
            "weight": weight,
            "city": dice.choice(CITIES),
            "stock": dice.randrange(100),
        }
        for id, price, weight in numbers
    ]


def make_questions(rows: list[dict[str, Any]], dice: random.Random) -> Iterator[tuple[str, Any]]:
    for row in dice.sample(rows, 12):
        column = dice.choice(["item", "price", "weight", "city", "stock"])
        yield f"What is the {column} of id {row['id']}?", row[column]
    for row in dice.sample(rows, 6):
        column = dice.choice(["price", "weight"])
        yield f"Which id has the {column} {row[column]}?", row["id"]
    for column in ("price", "weight"):
        yield f"Which id has the highest {column}?", max(rows, key=lambda row: row[column])["id"]


def as_csv(rows: list[dict[str, Any]]) -> str:
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def ask(table: str, question: str, config: kotto.Config, kept: Path) -> dict[str, Any]:
    """Return the model's answer and the request's tokens. The table stands as a tool's result."""
    file = kept / hashlib.sha256(repr((config.model, table, question)).encode()).hexdigest()[:24]
    if not file.exists():
        history = kotto.History(
            (
                kotto.Message("user", "List the products. Then answer with the value alone."),
                kotto.Message("assistant", calls=(kotto.Call("1", "products", "{}"),)),
                kotto.Message("tool", table, call_id="1", name="products"),
            )
        )
        with kotto.track() as usage:
            try:
                said = kotto.Chat(config, history=history).gen(str, f"{question} Only the value.")
            except kotto.OutputLimitError:
                said = ""
        file.write_text(json.dumps({"said": said, "tokens": usage.total.input_tokens}))
    return json.loads(file.read_text())


def is_right(said: str, wanted: Any) -> bool:
    return re.findall(r"\w+", said.lower())[-1:] == [str(wanted).lower()]


def main() -> None:
    parser = trials.make_parser(__doc__)
    parser.add_argument("--tables", type=int, default=5)
    options = parser.parse_args()
    config = trials.make_config(options).replace(reasoning=False, max_tokens=40)
    (kept := options.results / "tables").mkdir(parents=True, exist_ok=True)
    right: dict[str, list[bool]] = {"JSON": [], "CSV": []}
    tokens: dict[str, list[int]] = {"JSON": [], "CSV": []}
    for seed in range(options.tables):
        rows = make_table(dice := random.Random(seed))
        questions = list(make_questions(rows, dice))
        forms = {"JSON": json.dumps(rows, separators=(",", ":")), "CSV": as_csv(rows)}
        for form, table in forms.items():
            for question, wanted in questions:
                reply = ask(table, question, config, kept)
                right[form].append(is_right(reply["said"], wanted))
                tokens[form] += filter(None, [reply["tokens"]])
    for form, marks in right.items():
        size = statistics.mean(tokens[form])
        print(f"{form}: {sum(marks)} of {len(marks)} right, {size:.0f} tokens a request")
    gains = [int(b) - int(a) for a, b in zip(right["JSON"], right["CSV"], strict=True)]
    mean, error = statistics.mean(gains), 1.96 * statistics.stdev(gains) / len(gains) ** 0.5
    print(f"Right only as JSON: {gains.count(-1)}; only as CSV: {gains.count(1)}")
    print(f"CSV less JSON: {mean:+.1%} ({mean - error:+.1%} to {mean + error:+.1%})")
    print("CSV is", "shown" if mean - error > -MARGIN else "not shown", "to be read as well.")


if __name__ == "__main__":
    main()
