"""What a module's `agent` factory is given."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class AgentOptions:
    """What `kotto run` gives to a module's `agent` factory."""

    argv: list[str] = field(default_factory=list)
    """The words after `--` on the command line."""
    caller: str = ""
    """Whom the agent is made for, where an MCP server tells its callers apart."""
