"""A file's manifest on disk: found, checked against its sources, or rebuilt in a child process."""

import hashlib
import importlib.util
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kotto._errors import ManifestError
from kotto._manifest import codec, layout
from kotto._manifest.declarations import Manifest, Source
from kotto._manifest.freshness import changed_source
from kotto._manifest.version import __version__


@dataclass
class Policy:
    """What the command line may set for the whole process."""

    frozen: bool = False
    given: dict[Path, Path] = field(default_factory=dict)
    """The one manifest to use for a source file."""


POLICY = Policy()


def fresh_manifest(file: Path) -> bytes:
    """The bytes of a manifest that is up to date with `file`, built now if need be."""
    given = POLICY.given.get(file)
    frozen = POLICY.frozen or os.environ.get("KOTTO_FROZEN", "") not in ("", "0")
    may_build = not (frozen or given) and file.exists()
    faults = []
    for path in [given] if given else _places(file):
        try:
            data = path.read_bytes()
            fault = _outdated(codec.loads(data), file, any_compiler=not may_build)
        except OSError as error:
            fault = f"cannot be read ({error.strerror})"
        except codec.UnreadableManifest as error:
            fault = f"cannot be used: {error}"
        if not fault:
            return data
        faults.append((not path.exists(), f"The manifest {path} {fault}."))
    if may_build:
        return _build(file)
    fault = min(faults, key=lambda each: each[0])[1]
    raise ManifestError(f"{fault} This run builds none: run `kottoc build {file}` first.")


def _folders(file: Path) -> Iterator[Path | None]:
    """Where a manifest may be kept, in order. None means beside the file."""
    if chosen := os.environ.get("KOTTO_MANIFEST_DIR"):
        yield Path(os.path.abspath(chosen))
    yield None
    import platformdirs

    place = hashlib.sha256(os.fsencode(file)).hexdigest()[:16]
    yield platformdirs.user_cache_path("kotto") / "manifests" / place


def _places(file: Path) -> Iterator[Path]:
    return (layout.manifest_path(file, folder, Path.is_file) for folder in _folders(file))


def _outdated(manifest: Manifest, file: Path, *, any_compiler: bool) -> str | None:
    if not (any_compiler or manifest.compiler == __version__):
        return "is from another release"
    if not file.exists():
        return None
    changed = changed_source(manifest, partial(_read, file, manifest))
    return f"is stale: {changed.path} has changed" if changed else None


def _read(file: Path, manifest: Manifest, source: Source) -> bytes | None:
    if source is manifest.sources[0]:
        return file.read_bytes()
    roots = [file.parent] if source.local else _roots_of(file, source.path.partition("/")[0])
    for root in roots:
        try:
            return (root / source.path).read_bytes()
        except OSError:
            continue
    return None


def _roots_of(file: Path, top: str) -> Iterator[Path]:
    yield from layout.import_roots(file, Path.is_file)
    yield from map(Path, sys.path)
    # An editable install may be found only by its import hook. Asking for it runs none of it.
    try:
        spec = importlib.util.find_spec(top.partition(".")[0])
    except (ImportError, ValueError):
        return
    if spec:
        places = spec.submodule_search_locations or filter(None, [spec.origin])
        yield from (Path(place).parent for place in places)


def _build(file: Path) -> bytes:
    for folder in _folders(file):
        if _writable(folder or file.parent):
            break
    else:
        raise ManifestError(
            f"There is nowhere to write the manifest of {file}. Run `kottoc build` before you"
            " deploy, or set KOTTO_MANIFEST_DIR to a folder that can be written."
        )
    # With -P, nothing in the working folder can stand in for a module that the compiler imports.
    command = [sys.executable, "-P", "-X", "utf8", "-m", "kottoc", "build", str(file)]
    command += [f"--out-dir={folder}"] if folder else []
    command += [
        f"--search-path={os.path.abspath(path)}" for path in sys.path if os.path.isdir(path or ".")
    ]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    report = done.stderr.strip()
    if done.returncode:
        raise ManifestError(report or f"kottoc failed on {file}. Run `kottoc build` to see why.")
    if "warning" in report:
        logging.getLogger("kotto").warning("%s", report)
    return layout.manifest_path(file, folder, Path.is_file).read_bytes()


def _writable(folder: Path) -> bool:
    return os.access(next(up for up in (folder, *folder.parents) if os.path.exists(up)), os.W_OK)
