"""The warnings about what is seen and cannot be read."""

from dataclasses import replace

from kottoc._diagnostics import Diagnostic, Place
from kottoc._evaluate.values import Gap, Value, spelling
from kottoc._frameworks import servers


def unfollowed(at: Value, unknown: Value) -> Diagnostic:
    what = _quoted(spelling(unknown.node))
    message = f"cannot follow {what} to a function, so what is registered here is not reviewed"
    remedy = "register a function by its name, or silence this if the tool is made at run time"
    return Diagnostic(at.place, "unfollowed-tool", message, remedy, "warning")


def handed_on(registrar: Value) -> Diagnostic:
    what = _quoted(spelling(registrar.node))
    message = f"{what} is handed on, so what it registers is not reviewed"
    remedy = "call it with each function by name, or silence this"
    return Diagnostic(registrar.place, "unfollowed-tool", message, remedy, "warning")


def unread(at: Value, what: str) -> Diagnostic:
    message = f"only a run can tell the tools of {what}, so they are not reviewed"
    remedy = "review them by hand, and silence this"
    return Diagnostic(at.place, "unfollowed-tool", message, remedy, "warning")


def unknown_framework(at: Value, name: str) -> Diagnostic:
    message = f"`{name}` is of no framework that kottoc knows, so its tools are not reviewed"
    remedy = "describe it under [tool.kotto.frameworks], or silence this"
    return Diagnostic(at.place, "unfollowed-tool", message, remedy, "warning")


def guessed(server: Value) -> Diagnostic:
    message = f"cannot tell what `{servers.name_of(server.node)}` is, so it is read as MCP"
    remedy = "give it a type annotation"
    return Diagnostic(server.place, "unknown-value", message, remedy, "warning")


def unknown_value(gap: Gap, what: str) -> Diagnostic:
    message = f"{_quoted(gap[1])} is only known at run time, so the review of {what} has a gap"
    remedy = "make it a constant, or accept it with `# kotto: ignore[unknown-value]`"
    return Diagnostic(gap[0], "unknown-value", message, remedy, "warning")


def unread_prompt(place: Place, name: str, what: str) -> Diagnostic:
    message = f"cannot read {_quoted(name)}, so a change to {what} may go unseen"
    remedy = "name its file under `prompts` in [tool.kotto] if it has one, and silence this"
    return Diagnostic(place, "unread-prompt", message, remedy, "warning")


def passed_through(gap: Diagnostic) -> Diagnostic:
    """Return a gap in code that only hands on what it is given, where there is nothing to mend."""
    remedy = "see that `kottoc list` finds what its callers give it"
    return replace(gap, code="passed-through", remedy=remedy)


def _quoted(name: str) -> str:
    return "this" if name == "..." else f"`{name.lstrip('.')}`"
