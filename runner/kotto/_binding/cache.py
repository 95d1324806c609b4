"""A file's manifest on disk: found, checked against its sources, or rebuilt in a child process."""

import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from kotto._binding.sources import Sources
from kotto._errors import ManifestError
from kotto._host.compiler import run_compiler
from kotto._host.log import LOG
from kotto._host.policy import POLICY
from kotto._manifest import codec, layout
from kotto._manifest.declarations import Manifest
from kotto._manifest.version import __version__
from kotto._marks import Namespace


def fresh_manifest(file: Path, namespace: Namespace) -> bytes:
    """Return a manifest that describes a module as it was loaded, built now if need be.

    `namespace` holds the module's globals, and is empty before it is imported.
    """
    sources = Sources(file, namespace)
    data, manifest = _found_or_built(file, sources)
    if fault := sources.patch(manifest):
        raise ManifestError(fault)
    return data


def _found_or_built(file: Path, sources: Sources) -> tuple[bytes, Manifest]:
    given = POLICY.given.get(file)
    may_build = not (POLICY.is_frozen or given or sources.is_packaged) and file.exists()
    faults = []
    places = (layout.manifest_path(file, folder, sources.is_file) for folder in _folders(file))
    for path in [given] if given else places:
        try:
            manifest = codec.loads(data := sources.read(path))
            if may_build and manifest.compiler != __version__:
                fault = "is from another release"
            elif changed := sources.staleness(manifest):
                fault = f"is stale: {changed} has changed"
            else:
                return data, manifest
        except OSError as error:
            fault = f"cannot be read ({error.strerror or 'there is no such file'})"
        except codec.UnreadableManifest as error:
            fault = f"cannot be used: {error}"
        faults.append((not sources.is_file(path), f"The manifest {path} {fault}."))
    if edit := sources.edit():
        raise ManifestError(edit)
    if may_build:
        manifest = codec.loads(data := _build(file))
        if mismatch := sources.mismatch(manifest):
            raise ManifestError(mismatch)
        return data, manifest
    fault = min(faults, key=lambda each: each[0])[1]
    if sources.is_packaged:
        raise ManifestError(
            f"{fault} A packaged program builds none: run `kottoc build` on its sources, and"
            f" package each `*{layout.SUFFIX}` file beside its module."
        )
    raise ManifestError(f"{fault} This run builds none: run `kottoc build {file}` first.")


def _folders(file: Path) -> Iterator[Path | None]:
    """Yield where a manifest may be kept, in order. None means beside the file."""
    if chosen := os.environ.get("KOTTO_MANIFEST_DIR"):
        yield Path(os.path.abspath(chosen))
    yield None
    import platformdirs

    place = hashlib.sha256(os.fsencode(file)).hexdigest()[:16]
    yield platformdirs.user_cache_path("kotto") / "manifests" / place


def _build(file: Path) -> bytes:
    for folder in _folders(file):
        if _writable(folder or file.parent):
            break
    else:
        raise ManifestError(
            f"There is nowhere to write the manifest of {file}. Run `kottoc build` before you"
            " deploy, or set KOTTO_MANIFEST_DIR to a folder that can be written."
        )
    flags = [f"--out-dir={folder}"] if folder else []
    flags += [
        f"--search-path={os.path.abspath(path)}" for path in sys.path if os.path.isdir(path or ".")
    ]
    failed = f"kottoc failed on {file}. Run `kottoc build` to see why."
    report = run_compiler("kottoc", "build", str(file), *flags, if_silent=failed).stderr.strip()
    if "warning" in report:
        LOG.warning("%s", report)
    return layout.manifest_path(file, folder, Path.is_file).read_bytes()


def _writable(folder: Path) -> bool:
    return os.access(next(up for up in (folder, *folder.parents) if os.path.exists(up)), os.W_OK)
