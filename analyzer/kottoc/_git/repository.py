"""The questions that a review asks of git. Nothing in the repository is written."""

import os
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kottoc import _files
from kottoc._diagnostics import Refusal, display_path

_SUFFIXES = (".py", ".pyi", ".json", "pyproject.toml")
_LINK, _SUBMODULE = b"120000", b"160000"


@dataclass(frozen=True)
class Repository:
    root: Path
    _changed: dict[str, set[Path]] = field(default_factory=dict)

    @classmethod
    def around(cls, path: Path) -> "Repository":
        """Return the repository that holds an absolute path, which may have been deleted."""
        folder = next(each for each in (path, *path.parents) if each.is_dir())
        found = _git(folder, "rev-parse", "--show-toplevel")
        if found.returncode:
            raise Refusal(
                f"cannot find a git repository around {display_path(path)} ({_said(found)});"
                " the base is a commit, so run this in a checkout"
            )
        return cls(Path(os.fsdecode(found.stdout.rstrip(b"\r\n"))).resolve())

    def scope(self, paths: Sequence[Path]) -> list[Path]:
        """Return paths that `real` gave as paths from the root, or refuse one that is outside."""
        for path in (path for path in paths if not path.is_relative_to(self.root)):
            raise Refusal(
                f"{display_path(path)} is outside the repository {self.root}; compare it by itself"
            )
        return [path.relative_to(self.root) for path in paths]

    def merge_base(self, ref: str) -> str | None:
        """Return the commit at which the work tree left `ref`, or None before the first commit."""
        if not (commit := self._commit(ref)) and ref != "HEAD":
            raise Refusal(
                f"git knows no commit `{ref}` here; give a branch, tag or commit with --base,"
                " and fetch it first if the clone is shallow"
            )
        if not commit or ref == "HEAD":
            return commit
        # While a merge is under way, the work tree has the changes of both its sides.
        sides = filter(None, ("HEAD", self._commit("MERGE_HEAD")))
        if found := _git(self.root, "merge-base", commit, *sides).stdout.decode().strip():
            return found
        raise Refusal(
            f"`{ref}` and HEAD have no commit in common here; if the clone is shallow, run"
            " `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout"
        )

    def _commit(self, ref: str) -> str | None:
        if ref.startswith("-"):
            return None
        found = _git(self.root, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")
        name = found.stdout.decode().strip()
        return name if name.isalnum() and not found.returncode else None

    def listed(self) -> set[Path]:
        """Return the work tree's files, less ignored ones and those of other repositories."""
        names = self._run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return {Path(os.fsdecode(name)) for name in names.split(b"\0")}

    def changed(self, commit: str) -> set[Path]:
        """Return the files that may differ from a commit, the untracked ones included."""
        if commit not in self._changed:
            # Unlike `git diff`, this never writes the index. It may name a file that was touched.
            names = self._run("diff-index", "-z", "--name-only", "--no-renames", commit, "--")
            names += self._run("ls-files", "-z", "--others", "--exclude-standard")
            self._changed[commit] = {Path(os.fsdecode(n)) for n in names.split(b"\0") if n}
        return self._changed[commit]

    def copy(self, commit: str, folder: Path, also: Collection[Path]) -> set[Path]:
        """Copy code, settings, changed files and those in `also`. Return the other files."""
        blobs, links, others, changed = [], [], set(), self.changed(commit)
        for mode, name, size, path in self._entries(commit):
            is_wanted = mode == _LINK or path.name.endswith(_SUFFIXES) or path in changed
            if mode == _SUBMODULE:
                links.append((path, str(self.root / path)))
            elif not (is_wanted or self.root / path in also):
                others.add(path)
            elif size <= _files.size_limit(path.name):
                blobs.append((mode, name, size, path))
            elif path.name.endswith(_SUFFIXES):
                # It is refused for its size alone, and must not seem to have been absent.
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with (folder / path).open("wb") as stream:
                    stream.truncate(_files.size_limit(path.name) + 1)
        data = self._run("cat-file", "--batch", input=b"".join(b[1] + b"\n" for b in blobs))
        for parent in {os.path.dirname(path) for mode, _, _, path in blobs if mode != _LINK}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        at = 0
        for mode, _, size, path in blobs:
            start = data.index(b"\n", at) + 1
            if data.endswith(b" missing\n", at, start):
                raise Refusal(f"this clone lacks the base's version of {path}; fetch it again")
            content, at = data[start : start + size], start + size + 1
            if mode == _LINK:
                links.append((path, os.fsdecode(content)))
            else:
                with open(os.path.join(folder, path), "wb") as copy:
                    copy.write(content)
        # Links come last, so that nothing is written through one.
        for path, target in links:
            if (folder / path).parent.resolve().is_relative_to(folder):
                with suppress(OSError):
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).symlink_to(target)
        return others

    def _entries(self, commit: str) -> Iterator[tuple[bytes, bytes, int, Path]]:
        for entry in self._run("ls-tree", "-r", "-l", "-z", commit).split(b"\0")[:-1]:
            header, _, written = entry.partition(b"\t")
            (mode, _, name, size), path = header.split(), Path(os.fsdecode(written))
            if ".." not in path.parts and not path.anchor:
                yield mode, name, int(size) if size.isdigit() else 0, path

    def _run(self, *words: str, input: bytes = b"") -> bytes:
        done = _git(self.root, *words, input=input)
        if done.returncode:
            raise Refusal(f"git cannot read the base ({_said(done)}); fetch it again")
        return done.stdout


def real(path: Path) -> Path:
    """Return the path with its folders resolved, as git has them. A file keeps its own name."""
    path = _files.absolute(path)
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _git(folder: Path, *words: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    # A hook sets these for the folder that it starts in, and they would mislead git in any other.
    env = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        return subprocess.run(
            ["git", *words], cwd=folder, env=env, input=input, capture_output=True
        )
    except OSError as error:
        raise Refusal(f"cannot run git ({error.strerror}); install it, or put it on PATH") from None


def _said(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip().partition("\n")[0]
