"""Text files inside one folder."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import translate
from pathlib import Path, PurePath

from kotto import Feedback, use
from kotto._host import atomic
from kotto._secrets import SHAPES
from kotto.toolbox._common import check_limits, page, real_folder

# Each is matched against the end of a path, in lower case. A folder hides all that it holds.
_GLOBS = """
    .env .env[._~-]* *.env .envrc .flaskenv .dev.vars .direnv .git .hg .svn .git-credentials
    .gitconfig .ssh .gnupg id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p8 *.p12 *.pfx *.ppk
    *.jks *.keystore *.kdbx *.keytab *.ovpn .aws .azure .kube .docker .dockercfg .oci .boto .s3cfg
    kubeconfig *.kubeconfig .terraform .terraform.d .terraformrc *.tfstate* *.tfvars *.tfvars.json
    .vault-token .vault_pass* .databrickscfg rclone.conf .netrc _netrc .npmrc .yarnrc* .pypirc
    pip.conf pip.ini nuget.config auth.json auth.toml .m2/settings*.xml .gradle/gradle.properties
    .pgpass .pg_service.conf .my.cnf .mylogin.cnf .htpasswd .*_history .password-store keyrings
    .secrets .secrets.* .credentials* .*/credentials secret*.json secret*.toml secret*.y*ml
    *credentials.json credentials.toml credentials.y*ml credentials.csv client_secret*.json
    service[_-]account*.json token.json huggingface/*token* .config/gcloud .config/gh .config/kotto
    kotto/config.toml .kotto .mcp.json .claude.json local.settings.json
"""
_CREDENTIAL = re.compile("|".join(translate(g if "/" in g else f"*/{g}") for g in _GLOBS.split()))
_TEMPLATES = (".example", ".sample", ".template", ".dist", ".pub")


class Files:
    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        allow: str | Iterable[str] = (),
        max_bytes: int = 2_000_000,
    ) -> None:
        """Let the model reach the text files inside a folder, except those that hold credentials.

        Args:
            allow: Credential files to show all the same, as names or globs.
            max_bytes: The largest file.
        """
        check_limits(max_bytes=max_bytes)
        self._root, self._max_bytes = real_folder(folder), max_bytes
        names = [allow] if isinstance(allow, str | os.PathLike) else allow
        self._allowed = [str(_folded(Path(name))) for name in names if Path(name).name]

    @use
    def list_files(self, path: str = ".", start: int = 0) -> str:
        """List a folder, one name a line. A folder's name ends in a slash.

        Args:
            path: Relative to the top folder.
            start: How many characters to skip.
        """
        with self._reaching(path) as folder:
            places = {entry.name: self._inside(entry) for entry in folder.iterdir()}
            names = [
                name + "/" * os.path.isdir(real)
                for name, real in places.items()
                if real and not self._is_hidden(folder / name, real)
            ]
        return page("\n".join(sorted(names)), start)

    @use
    def read_file(self, path: str, start: int = 0) -> str:
        """Read a text file.

        Args:
            path: Relative to the top folder.
            start: How many characters to skip.
        """
        with self._reaching(path) as file:
            size = file.stat().st_size
            _check_plain(path, file)
            self._check_size(path, size)
            try:
                text = file.read_text(encoding="utf-8-sig")
            except UnicodeDecodeError:
                text = "\0"
            has_key = re.search(SHAPES["a private key"], text.replace("\\n", "\n"))
            if (has_key or self._has_hidden_twin(file)) and not self._is_allowed(_folded(file)):
                raise _hidden(path)
        if "\0" in text:
            raise Feedback(f"Only UTF-8 text can be read, and {path!r} is something else.")
        return page(text, start)

    @contextmanager
    def _reaching(self, path: str) -> Iterator[Path]:
        """The real place of a path. Failures are told without saying where the folder is."""
        try:
            if "\0" in path or not (real := self._inside(self._root / path)):
                raise Feedback(
                    f"{path!r} does not lead to a place inside the top folder. Only what is inside"
                    " is allowed: give a relative path, as `list_files` shows."
                )
            if self._is_hidden(Path(os.path.normpath(self._root / path)), real):
                raise _hidden(path)
            yield real
        except OSError as error:
            raise Feedback(f"{path!r}: {error.strerror}. `list_files` shows what exists.") from None

    def _inside(self, path: Path) -> Path | None:
        real = Path(os.path.realpath(path))
        # At a loop of links `realpath` gives up, and leaves the links after it unresolved.
        settled = real == Path(os.path.realpath(real))
        return real if settled and real.is_relative_to(self._root) else None

    def _is_hidden(self, named: Path, real: Path) -> bool:
        """Return whether a path, as it is named or as it resolves, lies in a credential file."""
        depth = len(self._root.parts)
        return any(
            _is_credential(place) and not (self._is_allowed(place) or self._is_allowed(path))
            for path in {_folded(named), _folded(real)}
            for place in (path, *path.parents)[: max(0, len(path.parts) - depth)]
        )

    def _is_allowed(self, folded: PurePath) -> bool:
        return any(map(folded.match, self._allowed))

    def _has_hidden_twin(self, file: Path) -> bool:
        """Return whether a file is a hard link to a hidden one beside or above it."""
        folders = file.parents if file.stat().st_nlink > 1 else ()
        near = (each for up in folders if up.is_relative_to(self._root) for each in up.iterdir())
        return any(e.exists() and e.samefile(file) and self._is_hidden(e, e) for e in near)

    def _check_size(self, path: str, size: int) -> None:
        if size > self._max_bytes:
            raise Feedback(f"{path!r} has {size:,} bytes. At most {self._max_bytes:,} are allowed.")


class WritableFiles(Files):
    @use
    def write_file(self, path: str, text: str) -> None:
        """Create a text file, or replace all of one. Missing folders are made.

        Args:
            path: Relative to the top folder.
        """
        data = text.encode()
        self._check_size(path, len(data))
        with self._reaching(path) as file:
            if file.exists():
                _check_plain(path, file)
                # Replacing a file asks only its folder's permission.
                if not file.stat().st_mode & 0o222 or not os.access(file, os.W_OK):
                    raise Feedback(f"{path!r} is read-only. Write to another file.")
                data = _in_form_of(file, data)
            atomic.write(file, data)


def _in_form_of(file: Path, data: bytes) -> bytes:
    """Return new content with the file's byte-order mark and line ends, which reading hides."""
    with file.open("rb") as old:
        first = old.readline(1 << 16)
    data = re.sub(rb"\r?\n", b"\r\n", data) if first.endswith(b"\r\n") else data
    return BOM_UTF8 + data.removeprefix(BOM_UTF8) if first.startswith(BOM_UTF8) else data


def _folded(path: Path) -> PurePath:
    """Return a path in one spelling. Windows ignores a name's last dots, and its stream."""
    return PurePath(*((n.partition(":")[0].rstrip(". ") or n).casefold() for n in path.parts))


def _is_credential(path: PurePath) -> bool:
    found = _CREDENTIAL.fullmatch(f"{path.parent.name}/{path.name}")
    return bool(found) and path.suffix not in _TEMPLATES


def _hidden(path: str) -> Feedback:
    return Feedback(f"{path!r} may hold credentials, so it is hidden. Go on without it.")


def _check_plain(path: str, file: Path) -> None:
    """A pipe or a device could block for ever."""
    if not file.is_file():
        raise Feedback(f"{path!r} is not a plain file. `list_files` shows what a folder holds.")
