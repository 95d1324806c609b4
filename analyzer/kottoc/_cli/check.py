"""`kottoc check`."""

from argparse import Namespace

from kottoc._check import checker, formats, providers, rules, settings
from kottoc._cli import colour
from kottoc._cli.output import print_stdout
from kottoc._diagnostics import Refusal
from kottoc._files import observed


def run(given: Namespace) -> int:
    for name in given.provider:
        if not providers.find_limits(name):
            remedy = settings.suggest(name, providers.PROVIDERS)
            raise Refusal(f"`{name}` is not a provider; {remedy}")
    wanted = rules.Settings(given.max_tokens, tuple(given.provider), given.strict)
    with observed.unchanging():
        report = checker.check(
            given.paths, wanted, given.search_path, cached=not given.no_cache, base=given.base
        )
    palette = colour.DIAGNOSTICS if given.output_format == "text" else ()
    print_stdout(formats.FORMATS[given.output_format](report), palette)
    return report.status
