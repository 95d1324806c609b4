"""Making kept runs, and searching what a journal has stored."""

import subprocess
import sys

import kotto
from kotto import Config
from kotto.testing import Script, call
from support import postgres

REFUND, CHARGE = call("refund", cents=900), call("charge", cents=5)
_CAT = "import sys; [sys.stdout.buffer.write(open(each, 'rb').read()) for each in sys.argv[1:]]"


def go(journal, bank, *replies, using=(), id="t-1", wanted=str, owner=None):
    config = Config(model=Script(*replies), api_key="sk-private")
    return kotto.gen(wanted, "Go.", using=[bank, config, journal.run(id, owner=owner), using])


def stored_bytes(journal):
    """Return SQLite's files or a `pg_dump`. Closing a file here would end the locks on it."""
    if journal.path is None:
        return postgres.dump(journal._store.location)
    files = [each for each in journal.path.parent.glob(f"{journal.path.name}*") if each.is_file()]
    return subprocess.check_output([sys.executable, "-S", "-c", _CAT, *files])
