"""Ready-made agents to pass in `using=`. Each reaches only what it is given."""

from kotto.toolbox._ask import AskUser
from kotto.toolbox._commands import Commands, Finished
from kotto.toolbox._fetch import Fetch
from kotto.toolbox._files import Files, WritableFiles

__all__ = ["AskUser", "Commands", "Fetch", "Files", "Finished", "WritableFiles"]
