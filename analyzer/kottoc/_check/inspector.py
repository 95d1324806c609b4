"""Running every rule over one file, and keeping what settings and comments let through."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from kottoc import _build, _secrets
from kottoc._check import (
    content,
    declarations,
    mentions,
    parameters,
    refusals,
    settings,
    silence,
    usage,
)
from kottoc._check.cache import Verdict
from kottoc._check.compiler import Compiler
from kottoc._check.marked import MarkedElsewhere
from kottoc._check.project import Project
from kottoc._check.rules import Finding, Settings
from kottoc._check.subject import Subject, subjects
from kottoc._compile import Compilation, compile_file
from kottoc._diagnostics import Diagnostic, Fault
from kottoc._evaluate.resolver import Resolver
from kottoc._files import observed


@dataclass
class Inspection:
    verdict: Verdict = field(default_factory=Verdict)
    """It is yet to be masked."""
    secrets: set[_secrets.Secret] = field(default_factory=set)
    answers: observed.Answers = field(default_factory=dict)
    """All that was learned from the disk."""


class Inspector:
    def __init__(self, files: Sequence[Path], given: Settings, search_path: Sequence[Path]) -> None:
        self._given = given
        self._search_path = search_path
        self._compiler = Compiler(search_path)
        self._elsewhere = MarkedElsewhere(files, search_path)

    def inspect(self, file: Path, named: bool, settings_of: Path | None = None) -> Inspection:
        """Inspect a file, under its own settings or those of the file `settings_of`."""
        self._compiler.release()
        inspection = Inspection()
        with observed.recording() as inspection.answers:
            try:
                chosen = self._chosen(settings_of or file)
            except Fault as fault:
                inspection.verdict = Verdict(faults=(fault.diagnostic,))
            else:
                inspection.verdict = self._verdict(file, named, chosen, inspection.secrets)
            if inspection.secrets:
                # Other files' findings are masked by these, and a cache must not hold them.
                observed.mark_uncacheable()
        return inspection

    def _verdict(
        self, file: Path, named: bool, chosen: Settings, secrets: set[_secrets.Secret]
    ) -> Verdict:
        silences = cache(silence.read)
        own, foreign = self._compiler.compile(file)
        findings: list[Finding] = []
        faults: list[Diagnostic] = []
        compilations = [foreign] if foreign and foreign.manifest else []
        if own.manifest or _build.has_faults(file, named, own, foreign):
            faults += (each for each in own.diagnostics if each.severity == "error")
            findings += [*self._calls(own), *silence.unknown_rules(silences(file))]
            compilations.insert(0, own)
        elif foreign and not foreign.manifest:
            findings += map(_unparsed, foreign.diagnostics)
        read: Counter[str] = Counter()
        for compilation in compilations:
            findings += _warnings(compilation)
            for subject in subjects(file, compilation):
                findings += self._findings(subject, chosen, secrets)
                read += subject.counts()
        kept = []
        for each in parameters.without_repeats(findings):
            level = chosen.level(each.code, each.level)
            if level != "off" and not any(
                comment.covers(each.code, place)
                for place in filter(None, (each.place, each.owner))
                for comment in silences(place.path)
            ):
                kept.append(Diagnostic(each.place, each.code, each.message, each.remedy, level))
        return Verdict(tuple(faults), tuple(kept), read)

    def _findings(
        self, subject: Subject, chosen: Settings, secrets: set[_secrets.Secret]
    ) -> Iterator[Finding]:
        for part in subject.parts():
            for secret in dict.fromkeys(_secrets.in_node(part.node)):
                secrets.add(secret)
                yield content.secret(part, secret)
            yield from content.invisible(part)
        yield from declarations.findings(subject)
        yield from parameters.findings(subject)
        project = Project(subject.file, self._compiler)
        yield from refusals.findings(subject, chosen.providers, project)
        if chosen.level("missing-tool") != "off":
            yield from mentions.findings(subject, project)
        if chosen.max_tokens and chosen.level("over-budget") != "off":
            yield from declarations.over_budget(subject, chosen.max_tokens, chosen.providers)

    def _chosen(self, file: Path) -> Settings:
        found, given = settings.for_folder(file.parent), self._given
        return Settings(
            given.max_tokens or found.max_tokens,
            given.providers or found.providers,
            given.strict or found.strict,
            found.rules,
        )

    def _calls(self, own: Compilation) -> list[Finding]:
        if own.modules is None:
            return []
        with suppress(Fault, RecursionError):
            resolver = Resolver(own.modules)
            compiled = cache(partial(compile_file, search_path=self._search_path))
            return list(usage.findings(resolver, self._elsewhere, compiled))
        return []


def _warnings(compilation: Compilation) -> Iterator[Finding]:
    for each in (*compilation.diagnostics, *compilation.advice):
        if each.severity != "error":
            yield Finding(each.place, each.code, each.message, each.remedy)


def _unparsed(fault: Diagnostic) -> Finding:
    """Return a syntax error as a mere finding, for a file that does not use kotto."""
    message = f"the tools of this file are not reviewed: {fault.message}"
    return Finding(fault.place, "unfollowed-tool", message, fault.remedy)
