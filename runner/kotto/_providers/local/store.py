"""Where a model's quantised weights are kept."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from kotto._errors import UsageError

QUANTISATION = "Q4K"
# Part of each folder's name. It changes with the format that the engine writes.
_FORMAT = f"uqff1-{QUANTISATION}"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


@dataclass(frozen=True)
class Weights:
    source: str
    """A name on Hugging Face, or the absolute path of a folder."""
    kept: Path
    """The folder of the quantised model. It exists only when it is complete."""

    def context_window(self) -> int | None:
        """Return the window in tokens, or None until the model's first use."""
        try:
            window = json.loads((self.kept / "config.json").read_bytes())["max_position_embeddings"]
        except (OSError, ValueError, KeyError):
            return None
        return int(window)


def locate(name: str) -> Weights:
    folder = Path(os.path.expanduser(name))
    if os.path.isdir(folder):
        source = str(folder.resolve())
        files = sorted(folder.glob("*.safetensors"))
        if not files or not (folder / "config.json").is_file():
            raise UsageError(
                f"{source} holds no model. Give a folder with config.json, tokenizer.json and"
                " .safetensors weights."
            )
        # A model that is trained further in the same folder is quantised again.
        identity = [source, *((file.stat().st_size, file.stat().st_mtime_ns) for file in files)]
    elif _HUB_NAME.fullmatch(name) and not os.path.exists(folder):
        source, identity = name, [name]
    else:
        raise UsageError(
            f"{name!r} is neither a folder nor a name on Hugging Face. Give `local:OWNER/MODEL` or"
            " `local:FOLDER`. A GGUF file needs a server: `llamacpp` or `ollama`."
        )
    digest = hashlib.sha256(repr([_FORMAT, *identity]).encode()).hexdigest()[:12]
    models = platformdirs.user_cache_path("kotto") / "models"
    return Weights(source, models / f"{Path(source).name[:80]}-{digest}")
