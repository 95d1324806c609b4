"""What clients, the workflow and workers send each other. Histories store it, so only add to it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter

from kotto._errors import JournalError

WORKFLOW = "kotto-run-1"
"""The workflow's type. A change that old histories cannot replay needs a new one beside it."""
PART = "kotto-part-1"
"""The type of the workflows that each hold a part of a large run."""
MEMO = "kotto"
ANSWERED = "kotto.answered"
"""A second memo: the ids of the first one's calls that no longer wait. It is cheap to rewrite."""
RESUME = "kotto.resume"
"""The activity by which any worker takes a run, new or not."""
ASK, APPROVE, CALL, STORE = STEPS = "kotto.ask", "kotto.approve", "kotto.call", "kotto.store"
"""The activities of the worker that holds a run. Their names tell them apart in Temporal's UI."""
KEEP, CHECK = "kotto.keep", "kotto.check"
"""The activities that copy a run's log to parts, and that tell a part whether its run is there."""
HELD, FULL = "Held", "Full"
"""Why an update is refused: a tool's thread still runs, or the decision must come as a part."""

PAGE = 1_000_000
"""The most characters of the log in one report or part."""


def parts_queue(queue: str) -> str:
    return f"{queue}@parts"


class ClusterError(JournalError):
    """The Temporal server cannot be reached or has refused, or no worker answers."""


@dataclass(frozen=True)
class Inputs:
    """What was asked. An id is bound to these."""

    argv: list[str] = field(default_factory=list)
    json: str | None = None
    """The text of `--input`."""
    message: dict[str, Any] | None = None
    """Inputs that were given from Python."""
    is_value: bool = False
    """Whether the message's text is one value as JSON."""


@dataclass(frozen=True)
class Options:
    """What may differ each time that the call is made."""

    exit: bool = True
    max_steps: int | None = None
    approve_all: bool = False
    heartbeat_timeout: float = 10.0


@dataclass(frozen=True)
class Waiting:
    id: str
    name: str
    arguments: str
    """JSON text, which may be packed."""
    needs: Literal["approval", "result", "outcome"]
    agent: str = ""
    path: list[str] = field(default_factory=list)
    defaults: str = "{}"
    """JSON text."""


@dataclass(frozen=True)
class Decided:
    """A decision on the question `call_id`. It holds only while that asks the same thing."""

    call_id: str
    needs: str
    line: str
    """The `CallDecided` event, unless it is in `part`."""
    part: str = ""


@dataclass(frozen=True)
class Owner:
    """The run that a part belongs to."""

    id: str
    key: str


@dataclass(frozen=True)
class Failure:
    """An exception, as in a failed `Outcome`."""

    error: str
    details: list[str]
    final: bool = False


@dataclass(frozen=True)
class Memo:
    """A run's summary. The server gives it without a worker."""

    asked: str
    """A hash of the queue and the inputs."""
    started: float
    updated: float
    agent: str | None = None
    """None until the run has an event."""
    status: Literal["running", "paused", "failed"] = "running"
    calls: list[Waiting] = field(default_factory=list)
    failure: Failure | None = None
    is_held: bool = False
    """True while the run has stopped, and a tool's thread still runs on its worker."""
    invalid_edits: dict[str, str] = field(default_factory=dict)
    """By question, the errors of edits that did not validate, until a caller has been told."""
    usage: dict[str, Any] | None = None


@dataclass(frozen=True)
class Step:
    """The activity to schedule next."""

    name: str = RESUME
    summary: str = ""
    queue: str = ""
    """The queue that only the run's worker polls."""
    session: str = ""


@dataclass(frozen=True)
class Start:
    """The workflow's argument."""

    inputs: Inputs
    options: Options
    memo: Memo
    step: Step = Step()
    decided: list[Decided] = field(default_factory=list)
    packed_inputs: str = ""
    """Stands for `inputs` where those would make too large a payload."""
    parts: list[str] = field(default_factory=list)
    """In a later execution: the part with the inputs, and then those with the log so far."""


@dataclass(frozen=True)
class Resume:
    """The argument of `RESUME`. The worker reads the rest from the history."""

    options: Options
    decided: list[Decided]


@dataclass(frozen=True)
class Stop:
    """How a run has stopped. With no answer and no failure, it is paused."""

    answer: str | None = None
    """The value as JSON text, which may be packed."""
    failure: Failure | None = None
    calls: list[Waiting] = field(default_factory=list)
    is_held: bool = False
    """True if a tool's thread still runs. The next step waits for it, and stops again."""
    goes_on: bool = False
    """True if the log has something new to act on, so that the run is resumed with no caller."""
    invalid_edits: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """An activity's result: the part of the log that is new, and what is to happen next."""

    at: int = 0
    text: str = ""
    """It may be packed."""
    step: Step = Step()
    stop: Stop | None = None
    agent: str | None = None
    settled: list[str] = field(default_factory=list)
    """The questions that the log now has an answer to, or has withdrawn."""
    has_advanced: bool = False
    """Whether a request or a call has been completed."""
    usage: dict[str, Any] | None = None
    """That of the whole run. It comes with each stop, and now and then before one."""
    needs_parts: bool = False
    """True if the log begins in a closed execution, as release 0.2 left it."""


# The SDK's own reading of dataclasses takes far longer, for each waiting call or decision.
read_memo = TypeAdapter(Memo).validate_python
read_report = TypeAdapter(Report).validate_python
