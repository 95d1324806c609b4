"""A model's first use, in the worker: download it, quantise it and keep the result."""

import io
import multiprocessing
import os
import shutil
import sys
import tempfile
from contextlib import redirect_stderr, suppress
from functools import partial
from pathlib import Path
from typing import cast

import huggingface_hub as hub
from filelock import FileLock, Timeout
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from tqdm import tqdm

from kotto._errors import TransportError, UsageError
from kotto._providers.local import room
from kotto._providers.local.decoding import cause, quantise

_FILES = ["*.json", "*.safetensors", "*.jinja", "*.model"]
_SKIPPED = ["*/*", "consolidated*"]  # The same weights again, for other engines.
_FAULT = "fault.txt"


def prepare(source: str, kept: Path) -> None:
    """Make `kept` in one step. One process does so, while others wait for it."""
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{kept}.lock")
        with suppress(Timeout):
            lock.acquire(blocking=False)
        if not lock.is_locked:
            _say(f"Waiting for another process, which is preparing {source}.")
            lock.acquire()
        if not kept.exists():
            _keep(source, Path(source) if os.path.isabs(source) else _download(source, kept), kept)
        lock.release()
    except OSError as error:
        raise UsageError(
            f"Cannot prepare {source}: {error}. Check that there is room, and that {kept.parent}"
            " can be written to."
        ) from None


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _download(name: str, kept: Path) -> Path:
    hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    fetch = partial(hub.snapshot_download, name, allow_patterns=_FILES, ignore_patterns=_SKIPPED)
    try:
        with redirect_stderr(io.StringIO()):  # Even a dry run draws a progress bar.
            files = cast(list[hub.DryRunFileInfo], fetch(dry_run=True))
    except (RepositoryNotFoundError, HFValidationError):
        raise UsageError(
            f"There is no folder {name}, and no open model of that name on Hugging Face. Check"
            " the name; for a gated or private model, set HF_TOKEN."
        ) from None
    except Exception as error:
        return _downloaded_before(name, error)
    weights = [file.file_size or 0 for file in files if file.filename.endswith(".safetensors")]
    if not weights:
        raise UsageError(f"{name} has no .safetensors weights. Choose a model that has.")
    if missing := [file.file_size or 0 for file in files if file.will_download]:
        room.check(name, sum(weights), kept, Path(hub.constants.HF_HUB_CACHE), sum(missing))
        _say(
            f"First use: downloading {name} from Hugging Face"
            f" ({tqdm.format_sizeof(sum(missing), 'B')}) into {hub.constants.HF_HUB_CACHE}."
        )
    try:
        with redirect_stderr(sys.stderr if missing else io.StringIO()):
            return Path(str(fetch()))
    except Exception as error:
        raise _unreachable(name, error) from None


def _downloaded_before(name: str, error: Exception) -> Path:
    config = hub.try_to_load_from_cache(name, "config.json")
    if isinstance(config, str) and any(Path(config).parent.glob("*.safetensors")):
        return Path(config).parent
    raise _unreachable(name, error)


def _unreachable(name: str, error: Exception) -> TransportError:
    return TransportError(
        f"Cannot download {name} from Hugging Face ({cause(error.__cause__ or error)}). Check the"
        " name and the connection, or give a folder that holds the model: `local:FOLDER`."
    )


def _keep(source: str, folder: Path, kept: Path) -> None:
    for abandoned in kept.parent.glob("*.partial"):
        if abandoned.name.startswith(kept.name):
            shutil.rmtree(abandoned, ignore_errors=True)
    room.check(source, sum(file.stat().st_size for file in folder.glob("*.safetensors")), kept)
    _say(f"First use: quantising {source} into {kept}. This takes up to a few minutes, once.")
    draft = Path(tempfile.mkdtemp(".partial", kept.name, kept.parent))
    try:
        if status := _quantise_apart(folder, draft):
            fault = draft / _FAULT
            why = fault.read_text("utf-8") if fault.exists() else f"it stopped with status {status}"
            raise UsageError(
                f"The engine cannot quantise {source} ({why}). It needs a text model of an"
                " architecture that mistral.rs knows, and more memory than its weights take."
            )
        for template in folder.glob("chat_template.*"):
            shutil.copyfile(template, draft / template.name)
        draft.chmod(kept.parent.stat().st_mode)
        draft.rename(kept)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _quantise_apart(folder: Path, target: Path) -> int | None:
    """Quantise in a child process, and return its exit status.

    The work holds the interpreter's lock, and much memory, to the end.
    """
    process = multiprocessing.get_context("spawn").Process(target=_quantise, args=(folder, target))
    process.start()
    with tqdm(bar_format="Quantising: {elapsed}", file=sys.stderr) as clock:
        while process.exitcode is None:
            process.join(1)
            clock.refresh()
    return process.exitcode


def _quantise(folder: Path, target: Path) -> None:
    try:
        quantise(folder, target)
    except BaseException as error:  # A panic of the engine is no `Exception`.
        (target / _FAULT).write_text(cause(error), "utf-8")
        raise
