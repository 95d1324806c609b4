"""What the command line may set for the whole process."""

import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Policy:
    frozen: bool = False
    given: dict[Path, Path] = field(default_factory=dict)
    """The one manifest to use for a source file."""

    @property
    def is_frozen(self) -> bool:
        """Whether this is a deployment, which builds no manifest and downloads no model unasked."""
        return self.frozen or os.environ.get("KOTTO_FROZEN", "") not in ("", "0")


POLICY = Policy()
