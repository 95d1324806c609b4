"""An agent from a manifest, run on the real loop with stand-ins for its tools and its state."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

from kotto._api.chat import Chat
from kotto._binding.lookup import Part
from kotto._binding.manifests import Compiled
from kotto._config import Config
from kotto._conversation.encode import encode
from kotto._engine.concurrency.runtimes import Runtime
from kotto._engine.running import runs
from kotto._engine.scoping.current_call import current_call
from kotto._errors import FailedTurnsError, PromptError, StepLimitError
from kotto._evals.cases import Case, suggest
from kotto._evals.histories import read_history
from kotto._evals.scoring import judge, matches
from kotto._evals.subjects import Subject
from kotto._evals.trials import Attempt, TrialLog
from kotto._evals.values import Fields, Values
from kotto._loop.events import ToolCall
from kotto._manifest import nodes
from kotto._manifest.declarations import RESERVED_NAMES, Function
from kotto._manifest.decoder import Invalid
from kotto._render.brief import compose
from kotto._render.prompt import task_message
from kotto._signals import Interrupt

SPARE_TURNS = 20
"""How many turns a trial may take, besides one for each call that its case expects."""


class _Ended(Exception):
    """The model has made the call that its case marks with `ends`."""


class StandIn:
    """A subject that cases can be checked against and tried on."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.prompt_spec = compose(subject.agents, subject.manifest.definitions, subject.goal)
        self.tools = {tool.name: tool for tool in self.prompt_spec.tools}
        self.values = Values(self.prompt_spec.types)
        self._switches = {tool.when: True for tool in self.prompt_spec.tools if tool.when}
        self._lists = {name for tool in self.prompt_spec.tools for name in tool.one_of}
        """With the switches, the attributes of `when` and `OneOf`. A case gives them as state."""
        self._answer_fields = self.values.list_fields(self.prompt_spec.goal.value)

    def faults(self, case: Case) -> Iterator[str]:
        """Give each thing in a case that the declarations do not have or do not accept."""
        data, goal = case.data, self.prompt_spec.goal
        for key in ("returns", "never"):
            for name in (name for name in data.get(key, ()) if name not in self.tools):
                yield case.fault(self._no_tool(name), key, name)
        for call in data.get("calls", ()):
            yield from self._call_faults(case, call)
        state = {field.key: field for field in self.prompt_spec.state}
        for name, value in data.get("state", {}).items():
            if name in state:
                yield from self._misfits(case, value, state[name].type, "state", name)
            elif name in self._switches or name in self._lists:
                wanted = nodes.Many(nodes.ANY) if name in self._lists else nodes.Scalar("bool")
                yield from self._misfits(case, value, wanted, "state", name)
            else:
                said = f"there is no state `{name}`. {suggest(name, state)}"
                yield case.fault(said, "state", name)
        for name in sorted(self._lists - data.get("state", {}).keys() - self._subject.state.keys()):
            yield case.fault(f"a `OneOf` needs the values of `{name}`. Give them in `state`.")
        if self._answer_fields and isinstance(data.get("value"), dict):
            lacks = "the answer has no field"
            yield from self._field_faults(case, data["value"], self._answer_fields, lacks, "value")
        elif "value" in data:
            yield from self._misfits(case, data["value"], goal.value, "value")
        if goal.task and "input" not in data:
            yield case.fault("a typed prompt needs an `input`. Add one.")
        elif goal.task:
            yield from self._misfits(case, data["input"], goal.task.input, "input")
        if "error" in data and not goal.task:
            yield case.fault("only a typed prompt ends in an `error`. Remove it.", "error")
        elif "error" in data and goal.task and (kind := data["error"]) not in goal.task.kinds:
            said = f"there is no error `{kind}`. {suggest(kind, goal.task.kinds)}"
            yield case.fault(said, "error")

    def find_unknown_state(self, cases: Sequence[Case]) -> list[str]:
        """Return the state whose value neither its class nor every case gives."""
        keys = (each.key for each in self.prompt_spec.state if each.key not in self._subject.state)
        return [key for key in keys if any(key not in each.data.get("state", ()) for each in cases)]

    def _no_tool(self, name: str) -> str:
        if name in RESERVED_NAMES:
            return f"`{name}` is kotto's own. Expect an answer with `value` or `error`."
        return f"there is no tool `{name}`. {suggest(name, self.tools)}"

    def _call_faults(self, case: Case, call: Mapping[str, Any]) -> Iterator[str]:
        name = call["name"]
        if name not in self.tools:
            yield case.fault(self._no_tool(name), "calls", name)
            return
        if name in case.data.get("never", ()):
            yield case.fault(f"`{name}` is in both `calls` and `never`. Keep one.", "never", name)
        # A schema that lists no properties takes any.
        if (known := _parameters(self.tools[name])) or self.tools[name].schema is None:
            given, lacks = call.get("arguments", {}), f"`{name}` has no argument"
            yield from self._field_faults(case, given, known, lacks, "calls", name)

    def _field_faults(
        self, case: Case, given: Mapping[str, Any], known: Fields, lacks: str, *under: str
    ) -> Iterator[str]:
        for key, value in given.items():
            if key in known:
                yield from self._misfits(case, value, known[key].type, *under, key)
            else:
                yield case.fault(f"{lacks} `{key}`. {suggest(key, known)}", *under, key)

    def _misfits(self, case: Case, data: Any, node: nodes.Type, *words: str) -> Iterator[str]:
        try:
            self.values.normalise(data, node)
        except Invalid as faults:
            said = "; ".join(str(faults).splitlines())
            yield case.fault(f"`{words[-1]}` does not fit its type: {said}.", *words)

    def attempt(self, case: Case) -> Attempt:
        """Return a function that tries a case once. At a base, the case may not fit."""
        data = dict(case.data)
        if self._answer_fields and isinstance(data.get("value"), dict):
            data["value"] = self._normal_fields(data["value"], self._answer_fields)
        elif "value" in data:
            data["value"] = self._normal(data["value"], self.prompt_spec.goal.value)
        if "calls" in data:
            data["calls"] = [
                {**call, "arguments": self._arguments(call["name"], call.get("arguments", {}))}
                for call in data["calls"]
            ]
        return partial(self._try, data)

    def _normal(self, data: Any, node: nodes.Type, *, to_compare: bool = True) -> Any:
        with suppress(Invalid):
            return self.values.normalise(data, node, to_compare=to_compare)
        return data

    def _arguments(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        known = _parameters(self.tools[name]) if name in self.tools else {}
        return self._normal_fields(given, known)

    def _normal_fields(self, given: Mapping[str, Any], known: Fields) -> dict[str, Any]:
        return {k: self._normal(v, known[k].type) if k in known else v for k, v in given.items()}

    def _received(self, call: ToolCall) -> dict[str, Any]:
        """Return a call's arguments as its tool would get them, with the defaults."""
        given: dict[str, Any] = {}
        for field in _parameters(self.tools[call.name]).values():
            given |= self.values.default(field)
        return self._arguments(call.name, given | call.arguments)

    async def _try(self, case: Mapping[str, Any], log: TrialLog, runtime: Runtime) -> str | None:
        goal, parts = self.prompt_spec.goal, self._parts(case, log)
        chat = Chat(history=read_history(case.get("history", ())))
        if goal.task:
            try:
                input = self.values.normalise(case.get("input"), goal.task.input)
            except Invalid as faults:
                return f"the input does not fit: {faults}"
            spec = chat._spec((task_message(goal.task.message, encode(input)),), prompt=parts[-1])
        else:
            inputs = (case["input"],) if "input" in case else ()
            is_agent = goal.ending == "exit"
            spec = chat._spec(inputs, ending="exit") if is_agent else chat._spec(inputs, wanted=str)
        config = Config(approve=_approve, max_steps=SPARE_TURNS + len(case.get("calls", ())))
        try:
            log.value = await runs.answer(spec, chat._scope([config, *parts]), runtime)
        except _Ended:
            return judge(case, log, None, self._received)
        except StepLimitError:
            return f"the model had not finished after {config.max_steps} turns"
        except (PromptError, FailedTurnsError) as error:
            return judge(case, log, error, self._received)
        answer = self._normal(_as_written(log), goal.value)
        if self._answer_fields and isinstance(listed := case.get("value"), dict):
            answer = {key: answer.get(key) for key in listed}
        return judge(case, log, answer, self._received)

    def _parts(self, case: Mapping[str, Any], log: TrialLog) -> list[Part]:
        unused = [call for call in case.get("calls", ()) if "returns" in call]
        ending = [call for call in case.get("calls", ()) if call.get("ends")]

        async def tool(*arguments: object, **keywords: object) -> Any:
            running = current_call()
            call = log.started[f"{running.run_id} {running.id}"]
            if any(matches(wanted, call, self._received) for wanted in ending):
                raise Interrupt(_Ended())
            for at, wanted in enumerate(unused):
                if matches(wanted, call, self._received):
                    return unused.pop(at)["returns"]
            return case.get("returns", {}).get(call.name)

        given = self._subject.state | case.get("state", {})
        state = {
            each.name: self._normal(given.get(each.key), each.type, to_compare=False)
            for each in self.prompt_spec.state
        }
        modules = (Compiled({}, self._subject.manifest, None),)
        return [
            Part(
                agent,
                modules,
                SimpleNamespace(**(self._switches | given | state)),
                tool,
                stand_in=True,
            )
            for agent in self._subject.agents
        ]


async def _approve(name: str, arguments: object) -> bool:
    return True


def _as_written(log: TrialLog) -> Any:
    """Return the answer as the model gave it. A decoded one has lost its fields' aliases."""
    last = next((each for each in log.finished if each.outcome), None)
    return last.call.arguments.get("value") if last else log.value


def _parameters(tool: Function) -> Fields:
    if tool.schema is None:
        return {field.key: field for field in tool.parameters}
    names = json.loads(tool.schema).get("properties", ())
    return {name: nodes.Field(name, nodes.ANY, required=False) for name in names}
