"""The warnings about registrations that only a run can follow."""

from kottoc._diagnostics import Diagnostic
from kottoc._frameworks import literals, servers
from kottoc._frameworks.values import Follower, Value


def unfollowed(at: Value, unknown: Value, follower: Follower) -> Diagnostic:
    what = _quoted(unknown, follower)
    message = f"cannot follow {what} to a function, so what is registered here is not reviewed"
    remedy = "register a function by its name, or silence this if the tool is made at run time"
    return Diagnostic(at.place, "unfollowed-tool", message, remedy, "warning")


def handed_on(registrar: Value, follower: Follower) -> Diagnostic:
    message = f"{_quoted(registrar, follower)} is handed on, so what it registers is not reviewed"
    remedy = "call it with each function by name, or silence this"
    return Diagnostic(registrar.place, "unfollowed-tool", message, remedy, "warning")


def unread(at: Value, what: str) -> Diagnostic:
    message = f"only a run can tell the tools of {what}, so they are not reviewed"
    remedy = "review them by hand, and silence this"
    return Diagnostic(at.place, "unfollowed-tool", message, remedy, "warning")


def guessed(server: Value) -> Diagnostic:
    message = f"cannot tell what `{servers.name_of(server.node)}` is, so it is read as MCP"
    remedy = "give it a type annotation"
    return Diagnostic(server.place, "unknown-value", message, remedy, "warning")


def _quoted(value: Value, follower: Follower) -> str:
    name = literals.gap(value, follower)[1]
    return "this" if name == "..." else f"`{name}`"
