"""Keeping manifests on disk up to date. The parsers are imported only when one is not."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from kotto._manifest import codec, layout, project
from kotto._manifest.declarations import Source
from kotto._manifest.freshness import changed_source, find_source
from kotto._manifest.version import __version__
from kottoc import _files
from kottoc._diagnostics import Diagnostic, Fault, Place, display_path
from kottoc._files import targets

if TYPE_CHECKING:
    from kottoc._compile import Compilation


@dataclass(frozen=True)
class Options:
    out_dir: Path | None = None
    search_path: Sequence[Path] = ()
    check: bool = False
    """Write nothing, and report what would change."""


@dataclass(frozen=True)
class Outcome:
    manifest: Path
    state: Literal["fresh", "built", "stale", "unmarked", "failed"]
    diagnostics: tuple[Diagnostic, ...] = ()
    files: tuple[Path, ...] = ()
    """The files whose change could change this."""


def build(paths: Sequence[Path], options: Options) -> Iterator[Outcome]:
    owners: dict[Path, Path] = {}
    for file, named in targets.modules(paths).items():
        target = layout.manifest_path(file, options.out_dir, _files.is_file)
        # Once a file has a manifest it keeps one, so that none is left behind stale.
        wanted = named or (options.out_dir is None and _files.is_file(target))
        if files := _unchanged(file, target, options):
            outcome = Outcome(target, "fresh", files=files)
        elif not wanted and (files := _unchanged(file, _empty_manifest(file), options)):
            outcome = Outcome(target, "unmarked", files=files)
        else:
            outcome = _compiled(file, wanted, target, options, owners)
        if outcome.state != "unmarked":
            owners.setdefault(target, file)
        yield outcome


def _empty_manifest(file: Path) -> Path:
    """Return where it is noted that a file has no marks, so that it is not parsed again."""
    import platformdirs

    name = hashlib.sha256(os.fsencode(file)).hexdigest()[:32]
    return platformdirs.user_cache_path("kotto") / "unmarked" / name


def _unchanged(file: Path, target: Path, options: Options) -> tuple[Path, ...]:
    """Return the sources of the manifest at `target` if it is up to date, and otherwise none."""
    try:
        manifest = codec.loads(_files.read(target))
        if manifest.compiler != __version__ or manifest.sources[0].path != file.name:
            return ()
        if project.setting_changed(manifest.docstrings_only, file, _files.read_if_there):
            return ()
    except (Fault, codec.UnreadableManifest):
        return ()
    files: list[Path] = []

    def read(source: Source) -> bytes | None:
        path: Path | None = file
        if source is not manifest.sources[0]:
            roots = _files.search_path(file, options.search_path)
            path = find_source(source, file.parent, roots, _files.is_file)
        files.extend(filter(None, [path]))
        return _files.read_if_there(path) if path else None

    return () if changed_source(manifest, read) else tuple(files)


def _compiled(
    file: Path, wanted: bool, target: Path, options: Options, owners: dict[Path, Path]
) -> Outcome:
    from kottoc._compile import compile_file
    from kottoc._source import recent

    recent.release()
    result = compile_file(file, options.search_path)
    if result.manifest is None:
        # Among a folder's files, one that does not even parse is a fault only if it may have marks.
        if wanted or concerns_kotto(file, result):
            return Outcome(target, "failed", result.diagnostics, result.files)
        return Outcome(target, "unmarked", files=result.files)
    manifest = result.manifest
    data = codec.dumps(manifest)
    if not (wanted or manifest.agents or manifest.functions or manifest.schemas):
        if not options.check:
            with suppress(Fault):
                _files.write(_empty_manifest(file), data)
        return Outcome(target, "unmarked", files=result.files)
    try:
        if target in owners:
            other = display_path(owners[target])
            message = f"`{other}` has the same module name, and so the same manifest"
            remedy = "make their folders packages, or build them into separate folders"
            raise Fault(Place(file), "duplicate-name", message, remedy)
        if len(data) > (limit := _files.size_limit(target.name)):
            message = f"its manifest would be larger than {limit:,} bytes"
            raise Fault(Place(file), "too-large", message, "split it into smaller files")
        if _files.read_if_there(target) == data:
            return Outcome(target, "fresh", result.diagnostics, result.files)
        if not options.check:
            _files.write(target, data)
    except Fault as fault:
        return Outcome(target, "failed", (*result.diagnostics, fault.diagnostic), result.files)
    return Outcome(target, "stale" if options.check else "built", result.diagnostics, result.files)


def has_faults(file: Path, named: bool, own: "Compilation", foreign: "Compilation | None") -> bool:
    """Return whether a review must report the errors of a file that did not compile."""
    return (named and not (foreign and foreign.manifest)) or concerns_kotto(file, own)


def concerns_kotto(file: Path, result: "Compilation") -> bool:
    """Return whether a file's faults are errors even though it was not named."""
    return bool(result.places) or targets.is_pin(file) or _files.mentions(file, b"kotto")
