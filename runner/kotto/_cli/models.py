"""`kotto models`."""

from kotto._config import Config
from kotto._errors import AuthenticationError, KottoError
from kotto._host import preferences
from kotto._providers import catalog, choice
from kotto._providers.catalog import Capabilities, Provider
from kotto._render.terminal import printable

_HEADINGS = ("MODEL", "WINDOW", "OUTPUT", "IMAGES", "PDFS", "TEMPERATURE", "REASONING")
_ALLOWED = {True: "yes", False: "no", "without-reasoning": "reasoning off"}


def models() -> None:
    settings = preferences.load()
    lines: list[str | tuple[str, ...]] = [_HEADINGS]
    for provider in catalog.load().values():
        lines.append(f"{' or '.join(provider.names)} ({_access(provider, settings)})")
        default = provider.access.default
        unlisted = {default: provider.unlisted} if default else {}
        for name, capabilities in (unlisted | provider.models).items():
            lines.append(_row(f"{'*' if name == default else ' '} {name}", capabilities))
    rows = [line for line in lines if isinstance(line, tuple)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for line in lines:
        text = line if isinstance(line, str) else "  ".join(map(str.ljust, line, widths))
        print(printable(text.rstrip()))
    print("\n* the provider's default   ? not verified   - not known")
    print(
        printable(f"Name one as PROVIDER:MODEL, listed or not. Add facts in {catalog.user_path()}.")
    )

    print()
    try:
        chosen = choice.select(Config(), settings)
    except AuthenticationError as error:
        return print(error)
    name = ":".join(filter(None, [chosen.provider.name, chosen.model]))
    print(printable(f"Now: {name}, because {chosen.reason}."))
    if chosen.provider.access.wire != "embedded":
        try:
            choice.resolve_target(chosen, Config(), settings)
        except KottoError as error:
            print(printable(f"It is not ready. {error}"))


def _access(provider: Provider, settings: dict[str, str]) -> str:
    access = provider.access
    if source := choice.key_source(provider, settings):
        return f"{source} is set"
    if access.key_variable:
        return f"needs {access.key_variable}"
    if access.wire == "embedded":
        return "runs on this machine"
    if access.wire == "claude-code":
        return "uses its own login; Anthropic's terms limit what a subscription may be used for"
    if access.is_harness:
        return "uses its own login"
    return "any model of your server" if access.base_url else "needs a base URL"


def _row(name: str, capabilities: Capabilities) -> tuple[str, ...]:
    doubt = "" if capabilities.max_output_verified else "?"
    reasoning = [
        capabilities.reasoning,
        *(["/".join(capabilities.levels)] if capabilities.levels else []),
    ]
    return (
        name,
        f"{capabilities.context_window:,}" if capabilities.context_window else "-",
        f"{capabilities.max_output:,}{doubt}" if capabilities.max_output else "-",
        _ALLOWED[capabilities.images],
        _ALLOWED[capabilities.pdfs],
        _ALLOWED[capabilities.temperature],
        " ".join(reasoning) + ("" if capabilities.reasoning_off == "never" else ", or off"),
    )
