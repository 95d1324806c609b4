"""The `prompt_snapshot` fixture. pytest loads this in every project, so it imports little."""

import functools
import re
from pathlib import Path
from typing import Any

import pytest

from kotto._extras import needs

_OPTION = "prompt_snapshot_dir"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(_OPTION, "where prompt snapshots are kept, from the rootdir", default="snapshots")


@pytest.fixture
def prompt_snapshot(request: pytest.FixtureRequest) -> Any:
    """Compare a text with a stored one. `pytest --snapshot-update` stores it."""
    try:
        snapshot = request.getfixturevalue("snapshot")
    except pytest.FixtureLookupError:
        snapshot = None
    if not hasattr(snapshot, "use_extension"):
        pytest.fail(needs("prompt_snapshot", "testing"), pytrace=False)
    root = request.config.rootpath
    folder = root / request.config.getini(_OPTION)
    return snapshot.use_extension(_extension(root, folder, request.session))


def _is_partial(session: pytest.Session) -> bool:
    """Return whether this run may leave out tests, whose snapshots would then seem unused."""
    options = ("keyword", "lf", "stepwise")
    return (
        any("::" in argument for argument in session.config.args)
        or any(session.config.getoption(name, None) for name in options)
        or bool(session.shouldfail or session.shouldstop)
    )


@functools.cache
def _extension(root: Path, folder: Path, session: pytest.Session) -> type:
    from syrupy.data import SnapshotCollections
    from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

    class PromptSnapshots(SingleFileSnapshotExtension):
        """A folder for each test module, at that module's own path, and a file for each text."""

        _write_mode = WriteMode.TEXT
        file_extension = "txt"

        @classmethod
        def dirname(cls, *, test_location: Any) -> str:
            module = Path(test_location.filepath).with_suffix("")
            inside = module.relative_to(root) if module.is_relative_to(root) else module.name
            return str(folder / inside)

        @classmethod
        def discovery_dirname(cls, *, test_location: Any) -> str:
            return cls.dirname(test_location=test_location)

        @classmethod
        def get_snapshot_name(cls, *, test_location: Any, index: Any = 0) -> str:
            # syrupy drops these characters, and parameters are mostly paths.
            suffix = f"[{index}]" if isinstance(index, str) else f".{index}" if index else ""
            name = test_location.snapshot_name + suffix
            return re.sub(r'[\\/?*:|"<>\x00-\x1f]', "-", name)[-250:]

        @classmethod
        def matches_test_location(cls, *, test_location: Any, snapshot_location: str) -> bool:
            path = Path(snapshot_location)
            name = cls.get_snapshot_name(test_location=test_location)
            ours = not test_location.is_item_parametrized or path.name.startswith(name)
            return ours and str(path.parent) == cls.dirname(test_location=test_location)

        def discover_snapshots(self, *, test_location: Any, **_: Any) -> Any:
            """Return this module's files, and those of test modules that are gone. No others."""
            own, found = Path(self.dirname(test_location=test_location)), SnapshotCollections()
            for path in () if _is_partial(session) else folder.rglob("*.txt"):
                module = root / f"{path.parent.relative_to(folder)}.py"
                is_orphan = re.search(r"^test_|_test$", module.stem) and not module.exists()
                if path.parent == own or is_orphan:
                    found.add(self.read_snapshot_collection(snapshot_location=str(path)))
            return found

    return PromptSnapshots
