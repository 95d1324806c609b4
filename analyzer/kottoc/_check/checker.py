"""Running every rule over some files, and keeping what settings and comments let through."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from kottoc import _build, _secrets
from kottoc._check import declarations, leaks, providers, settings, silence, usage
from kottoc._check.marked import MarkedElsewhere
from kottoc._check.rules import Finding, Settings
from kottoc._check.subject import Subject
from kottoc._compile import compile_file
from kottoc._diagnostics import Diagnostic, Fault
from kottoc._source.modules import Modules
from kottoc._source.resolver import Resolver


@dataclass(frozen=True)
class Report:
    diagnostics: list[Diagnostic]
    files: int
    unreadable: bool
    """Whether a source does not compile, or the settings are wrong."""

    @property
    def status(self) -> int:
        failed = any(each.severity == "error" for each in self.diagnostics)
        return 2 if self.unreadable else int(failed)


def check(paths: Sequence[Path], given: Settings, search_path: Sequence[Path] = ()) -> Report:
    """`given` holds the command's options, which come before those of pyproject.toml."""
    targets = _build.targets(paths)
    checker = _Checker(list(targets), given, search_path)
    for file, named in targets.items():
        checker.check(file, named)
    diagnostics = {checker.masked(each) for each in (*checker.faults, *checker.found)}
    return Report(sorted(diagnostics), len(targets), bool(checker.faults))


class _Checker:
    def __init__(self, files: Sequence[Path], given: Settings, search_path: Sequence[Path]) -> None:
        self._given = given
        self._search_path = search_path
        self._compiled = cache(partial(compile_file, search_path=search_path))
        self._settings = cache(settings.for_folder)
        self._silences = cache(silence.read)
        self._elsewhere = MarkedElsewhere(files, search_path)
        self._secrets: set[_secrets.Secret] = set()
        self.faults: list[Diagnostic] = []
        self.found: list[Diagnostic] = []

    def check(self, file: Path, named: bool) -> None:
        try:
            chosen = self._chosen(file)
        except Fault as fault:
            self.faults.append(fault.diagnostic)
            return
        compilation = self._compiled(file)
        if not (compilation.manifest or named or _build.concerns_kotto(file, compilation)):
            return
        findings = [*self._calls(file), *silence.unknown_rules(self._silences(file))]
        for each in (*compilation.diagnostics, *compilation.advice):
            if each.severity == "error":
                self.faults.append(each)
            else:
                findings.append(Finding(each.place, each.code, each.message, each.remedy))
        for manifest in filter(None, (compilation.manifest, compilation.inline)):
            self._secrets.update(_secrets.in_node(manifest))
            findings += _marked(Subject(file, compilation, manifest), chosen)
        self._keep(findings, chosen)

    def masked(self, diagnostic: Diagnostic) -> Diagnostic:
        """Any finding may stand on a line that has a secret, even one that is silenced."""
        mask = partial(_secrets.masked, known=self._secrets)
        return replace(
            diagnostic,
            place=replace(diagnostic.place, source=mask(diagnostic.place.source)),
            message=mask(diagnostic.message),
            remedy=mask(diagnostic.remedy),
        )

    def _chosen(self, file: Path) -> Settings:
        found, given = self._settings(file.parent), self._given
        return Settings(
            given.max_tokens or found.max_tokens,
            given.providers or found.providers,
            given.strict or found.strict,
            found.rules,
        )

    def _calls(self, file: Path) -> list[Finding]:
        with suppress(Fault, RecursionError):  # The compiler reports a file that cannot be read.
            resolver = Resolver(Modules(file, self._search_path))
            return list(usage.findings(resolver, self._elsewhere, self._compiled))
        return []

    def _keep(self, findings: list[Finding], chosen: Settings) -> None:
        for each in findings:
            level = chosen.level(each.code)
            silenced = any(
                comment.covers(each.code, place)
                for place in filter(None, (each.place, each.owner))
                for comment in self._silences(place.path)
            )
            if level != "off" and not silenced:
                self.found.append(
                    Diagnostic(each.place, each.code, each.message, each.remedy, level)
                )


def _marked(subject: Subject, chosen: Settings) -> Iterator[Finding]:
    yield from declarations.findings(subject)
    yield from leaks.findings(subject)
    for provider in chosen.providers:
        yield from providers.findings(subject, provider)
    if chosen.max_tokens and chosen.level("over-budget") != "off":
        yield from declarations.over_budget(subject, chosen.max_tokens, chosen.providers)
