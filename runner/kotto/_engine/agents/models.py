"""The models that a generation may ask: the first choice, then its fallbacks."""

from functools import cached_property

from kotto._config import Config, with_fallbacks
from kotto._conversation.exchange import Model
from kotto._engine.scoping.scope import Scope
from kotto._errors import AuthenticationError
from kotto._loop.adapted import make_writer
from kotto._loop.requests import RequestWriter
from kotto._providers.choice import choose
from kotto._providers.habits import find_habits
from kotto._providers.prices import Pricing
from kotto._render.brief import PromptSpec
from kotto._render.habits import NEUTRAL


class Candidate:
    """One model, with the requests worded for it."""

    def __init__(
        self, model: Model, config: Config, prompt_spec: PromptSpec, *, replayed: bool
    ) -> None:
        self.model = model
        self.config = config
        self.pricing = Pricing(
            model.name, getattr(model, "server", ""), getattr(model, "is_free", False)
        )
        self._prompt_spec = prompt_spec
        self._writer: RequestWriter | None = None
        self._replayed = replayed

    @property
    def context_window(self) -> int | None:
        return self.config.context_window or self.model.context_window

    @cached_property
    def summariser(self) -> Model:
        """The model without `max_tokens`, which the user chose for answers."""
        is_limited = self.config.max_tokens and not self._replayed
        return choose(self.config.replace(max_tokens=None)) if is_limited else self.model

    @property
    def writer(self) -> RequestWriter:
        """The writer that was used last."""
        return self.writer_for(self._prompt_spec)

    def writer_for(self, prompt_spec: PromptSpec) -> RequestWriter:
        if self._writer is None or prompt_spec is not self._prompt_spec:
            self._prompt_spec, self._writer = prompt_spec, self._make_writer(prompt_spec)
        return self._writer

    def _make_writer(self, prompt_spec: PromptSpec) -> RequestWriter:
        as_stubs = (self.config.protocol or self.model.protocol) == "stubs"
        # A recording holds each turn as the loop took it, so it does not depend on habits.
        adapts = as_stubs and not self._replayed
        habits = find_habits(self.model.name, self.config) if adapts else NEUTRAL
        return make_writer(prompt_spec, habits, as_stubs=as_stubs)


class Models:
    def __init__(self, scope: Scope, prompt_spec: PromptSpec) -> None:
        """Choose them all now, so that a mistake in a fallback does not wait for an outage."""
        self.candidates: list[Candidate | AuthenticationError] = []
        """A model that has no key fails when its turn comes."""
        names = []
        for config in [scope.config] if scope.replay else with_fallbacks(scope.config):
            try:
                model = scope.replay() if scope.replay else choose(config)
            except AuthenticationError as error:
                self.candidates.append(error)
                names.append(str(config.model or "the default model"))
            else:
                self.candidates.append(
                    Candidate(model, config, prompt_spec, replayed=bool(scope.replay))
                )
                names.append(model.name)
        self.names = tuple(names)

    def first_usable(self) -> Candidate:
        for each in self.candidates:
            if isinstance(each, Candidate):
                return each
        assert isinstance(self.candidates[0], AuthenticationError)
        raise self.candidates[0]
