"""A typed prompt with two tools, typed errors and worked examples. The scores are made up.

kotto run examples/scores.py --input '{"team": "Bears"}'
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from calculator import calculator

from kotto import Prompt, Template, use

Team = Literal["Bears", "Bills", "Chiefs", "Eagles", "Jets", "Lions", "Packers"]


@use
def search(team: Team) -> dict[str, str | int] | None:
    """Find a team's latest football game."""
    games = json.loads(Path(__file__).with_name("scores.games.json").read_bytes())
    return next((game for game in reversed(games) if team in (game["home"], game["away"])), None)


@dataclass
class Fixture:
    team: Team


@dataclass
class Game:
    home: Team
    home_points: int
    away: Team
    away_points: int
    spread: int  # What the calculator returned.


class Scores(Prompt[Fixture, Game, Literal["no game found"]]):
    """Search for the last game of the {{team}}, then work out its spread."""

    tools = (search, calculator)
    examples = "scores.examples.json"
    template = Template(
        preamble='Answer with one JSON call: {"name": "function", "arguments": {...}}\n'
        'You know no scores, so always start with {"name": "search", "arguments": {"team": ...}}.'
        " Then call `calculator` with the higher points minus the lower. Then call `result`."
    )
