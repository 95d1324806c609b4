"""`kottoc diff`."""

import sys
from argparse import Namespace

from kottoc._cli import colour
from kottoc._cli.output import print_stdout, report
from kottoc._diff import formats, review


def run(given: Namespace) -> int:
    result = review.review(given.paths, given.base, given.search_path)
    # The report lists the gaps too, so a terminal would show them twice.
    if not sys.stdout.isatty():
        report(result.gaps)
    palette = colour.DIFF if given.output_format == "text" else ()
    print_stdout(formats.FORMATS[given.output_format](result), palette)
    return int(result.verdict == "breaking")
