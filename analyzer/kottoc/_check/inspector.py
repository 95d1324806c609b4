"""Running every rule over one file, and keeping what settings and comments let through."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from kottoc import _build, _secrets
from kottoc._check import declarations, leaks, providers, settings, silence, usage
from kottoc._check.cache import Verdict
from kottoc._check.marked import MarkedElsewhere
from kottoc._check.rules import Finding, Settings
from kottoc._check.subject import Subject
from kottoc._compile import Compilation, compile_file, compile_foreign, compile_reviewed
from kottoc._diagnostics import Diagnostic, Fault
from kottoc._evaluate.resolver import Resolver
from kottoc._files import observed
from kottoc._source import recent


class Inspector:
    def __init__(self, files: Sequence[Path], given: Settings, search_path: Sequence[Path]) -> None:
        self._given = given
        self._search_path = search_path
        self._elsewhere = MarkedElsewhere(files, search_path)
        self._secrets: set[_secrets.Secret] = set()

    def inspect(self, file: Path, named: bool) -> Verdict:
        """Return a file's findings, which are yet to be masked."""
        recent.release()
        try:
            chosen = self._chosen(file)
        except Fault as fault:
            return Verdict((fault.diagnostic,), unreadable=True)
        silences = cache(silence.read)
        own = compile_reviewed(file, self._search_path)
        foreign = compile_foreign(own)
        findings: list[Finding] = []
        faults: list[Diagnostic] = []
        if own.manifest or named or _build.concerns_kotto(file, own):
            faults += (each for each in own.diagnostics if each.severity == "error")
            findings += [*self._calls(own), *silence.unknown_rules(silences(file))]
            findings += self._declared(file, own, chosen)
        elif foreign and not foreign.manifest:
            findings += map(_unparsed, foreign.diagnostics)
        if foreign and foreign.manifest:
            findings += self._declared(file, foreign, chosen)
        kept = []
        for each in findings:
            level = chosen.level(each.code)
            if level != "off" and not any(
                comment.covers(each.code, place)
                for place in filter(None, (each.place, each.owner))
                for comment in silences(place.path)
            ):
                kept.append(Diagnostic(each.place, each.code, each.message, each.remedy, level))
        return Verdict((*faults, *kept), unreadable=bool(faults))

    def _declared(
        self, file: Path, compilation: Compilation, chosen: Settings
    ) -> Iterator[Finding]:
        for each in (*compilation.diagnostics, *compilation.advice):
            if each.severity != "error":
                yield Finding(each.place, each.code, each.message, each.remedy)
        for manifest in filter(None, (compilation.manifest, compilation.inline)):
            subject = Subject(file, compilation, manifest)
            if secrets := set(_secrets.in_node(manifest)):
                # Other files' findings are masked by these, and a cache must not hold them.
                observed.mark_uncacheable()
                self._secrets |= secrets
                yield from leaks.findings(subject)
            yield from declarations.findings(subject)
            for provider in chosen.providers:
                yield from providers.findings(subject, provider)
            if chosen.max_tokens and chosen.level("over-budget") != "off":
                yield from declarations.over_budget(subject, chosen.max_tokens, chosen.providers)

    def masked(self, diagnostic: Diagnostic) -> Diagnostic:
        """Return a finding with secrets starred out. Its line may hold one, even if silenced."""
        mask = partial(_secrets.masked, known=self._secrets)
        return replace(
            diagnostic,
            place=replace(diagnostic.place, source=mask(diagnostic.place.source)),
            message=mask(diagnostic.message),
            remedy=mask(diagnostic.remedy),
        )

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


def _unparsed(fault: Diagnostic) -> Finding:
    """Return a syntax error as a mere finding, for a file that does not use kotto."""
    message = f"the tools of this file are not reviewed: {fault.message}"
    return Finding(fault.place, "unfollowed-tool", message, fault.remedy)
