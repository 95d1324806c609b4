"""Saving a run as an eval case, beside the agent's file."""

import threading
from pathlib import Path

from kotto._errors import UsageError
from kotto._host import atomic
from kotto._journal.journal import Journal
from kotto.ui._page.source import Source

_SAVING = threading.Lock()


def save_case(journal: Journal, id: str, source: Source) -> tuple[Path, str, list[str]]:
    """Add a run's case to the agent's file of cases. Return that file, the text, and notes."""
    from kotto._evals import case_writer, cases, conversations, drafts

    target = ":".join(filter(None, [str(source.file), source.name]))
    drafted, notes = drafts.draft_cases(target, conversations.read_journal(journal, [id]))
    text, lost = case_writer.write_cases(drafted, "toml")
    file, added = source.file.with_suffix(".cases.toml"), text[text.index("[[case]]") :]
    with _SAVING:
        try:
            old = file.read_bytes() if file.exists() else b""
            # Reading it also shows that a case can be added without breaking it.
            known = {each.name for each in cases.read_cases(file)} if old.strip() else set()
            if any(case["name"] in known for case in drafted):
                raise UsageError(f"{file.name} has a case for this run already.")
            more = f"\n{added}" if old else text
            more = more.replace("\n", "\r\n") if b"\r\n" in old else more
            atomic.write(file, old + more.encode(errors="backslashreplace"))
        except OSError as error:
            raise UsageError(f"Cannot write {file}: {error.strerror}.") from None
    return file, added, [*notes, *lost]
