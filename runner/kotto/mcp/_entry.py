"""One entry of a servers file, as a `Server`.

Every key is obeyed, known to be harmless, or refused: one that is passed over may be a restriction.
"""

import difflib
import io
import json
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kotto._errors import UsageError
from kotto._host import bounded
from kotto._manifest import documents
from kotto._render.terminal import printable
from kotto.mcp._address import OAuthOptions
from kotto.mcp._server import Server
from kotto.mcp._variables import Variables

Json = dict[str, Any]

_TYPES = ("stdio", "local", "http", "streamable-http", "streamableHttp")
_URLS = ("httpUrl", "url", "serverUrl")
_OWN = ("prefix", "read_only", "resources", "start_timeout")
"""kotto's own keys that go to `Server` as they are."""
_INCLUDING = ("only", "includeTools", "enabledTools", "allowedTools")
_EXCLUDING = ("excludeTools", "disabledTools")
_OBEYED = (
    *("type", "transport", "transportType", "command", "args", "env", "envFile", "cwd"),
    *(*_URLS, "headers", "headersHelper", "oauth", "auth", "authProviderType", "timeout"),
    *("disabled", "enabled", "sandboxEnabled", "trust", "tools", "toolPermissions"),
    *("pin", "confirm", *_OWN, *_INCLUDING, *_EXCLUDING),
)
# These describe a server, serve an editor's own features, or only grant what kotto does anyway.
_HARMLESS = (
    *("name", "description", "version", "gallery", "icon", "source", "comment", "dev", "sandbox"),
    *("alwaysLoad", "discoveryCache", "autoApprove", "alwaysAllow", "watchPaths"),
)
_OAUTH_KEYS = {
    **dict.fromkeys(["clientId", "CLIENT_ID"], "client_id"),
    **dict.fromkeys(["clientSecret", "CLIENT_SECRET"], "client_secret"),
    "redirectUri": "redirect_uri",
}
_DISCOVERED = ("authorizationUrl", "tokenUrl", "authServerMetadataUrl", "issuer")
_HELPER_SECONDS = 10


def is_comment(key: str) -> bool:
    return key.startswith(("_", "$", "//", "#", "x-"))


def is_on(entry: Json) -> bool:
    return not _flag(entry, "disabled", False) and _flag(entry, "enabled", True)


def names_at(table: Json, key: str) -> list[str]:
    names = table.get(key, [])
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise UsageError(f"`{key}` must be a list of names.")
    return names


def refuse_near_misses(keys: Iterable[str], known: Sequence[str], cutoff: float = 0.88) -> None:
    spellings = {key.lower(): key for key in known}
    for key in (key for key in keys if key not in known and not is_comment(key)):
        for near in difflib.get_close_matches(key.lower(), spellings, 1, cutoff):
            raise UsageError(f"The key {key!r} is not known. Did you mean {spellings[near]!r}?")


def make_server(name: str, entry: Json, variables: Variables) -> Server:
    _check_keys(entry, (*_OBEYED, *_HARMLESS))
    for key in ("type", "transport", "transportType"):
        if (kind := entry.get(key, "stdio")) not in _TYPES:
            raise UsageError(f'The type {kind!r} is not supported. Use "stdio" or "http".')
    if _flag(entry, "sandboxEnabled", False):
        raise UsageError("kotto has no sandbox. To run it without one, remove `sandboxEnabled`.")
    options = {key: entry[key] for key in _OWN if key in entry} | _timeouts(entry)
    options["prefix"] = variables.expand(options.get("prefix", ""))
    if url := next((entry[key] for key in _URLS if key in entry), None):
        options |= {"url": variables.expand(url), "headers": _headers(entry, variables)}
    if "command" in entry:
        options |= _program(entry, variables)
    if (pin := entry.get("pin")) is not None:
        options["pin"] = variables.file.parent / pin if isinstance(pin, str) and pin else pin
    only, excluded, confirm = _restrictions(entry, variables)
    server = Server(**options, only=only, confirm=confirm)
    remote, session = server._remote, server._remote.session
    remote.excluded, remote.clash_prefix = excluded, name or "mcp"
    session.address = replace(session.address, name=printable(name))
    # As in the editors, a server that asks for it is signed in to without being told so.
    if url and not session.address.has_credentials:
        session.auth = _oauth(name, entry, variables)
    return server


def _check_keys(table: Json, known: Sequence[str]) -> None:
    refuse_near_misses(table, known, 0.75)
    for key in (key for key in table if key not in known and not is_comment(key)):
        raise UsageError(
            f"The key {key!r} is not known, so kotto cannot obey it. Remove it, or write '_{key}'."
        )


def _flag(table: Json, key: str, default: bool) -> bool:
    if not isinstance(value := table.get(key, default), bool):
        raise UsageError(f"`{key}` must be true or false, without quotes.")
    return value


def _timeouts(entry: Json) -> Json:
    if "timeout" not in entry:
        return {}
    seconds = entry["timeout"]
    if type(seconds) not in (int, float):
        return {"timeout": seconds}
    # Claude Code and Gemini CLI count milliseconds. Cline and `Server` count seconds.
    seconds /= 1000 if seconds >= 1000 else 1
    # Gemini CLI gives a server as long to start.
    return {"timeout": seconds, "start_timeout": entry.get("start_timeout", max(seconds, 30))}


def _program(entry: Json, variables: Variables) -> Json:
    if not (isinstance(entry["command"], str) and isinstance(entry.get("args", []), list)):
        raise UsageError("`command` must be the program, and `args` a list of its arguments.")
    if not isinstance(env := variables.expand(entry.get("env") or {}), dict):
        raise UsageError("`env` must map names to text.")
    if "envFile" in entry:
        env = _env_file(variables.workspace / str(variables.expand(entry["envFile"]))) | env
    cwd = variables.expand(entry.get("cwd") or None)
    if variables.is_editors and isinstance(cwd, str | None):
        cwd = variables.workspace / (cwd or "")
    return {
        "command": variables.expand([entry["command"], *entry.get("args", [])]),
        "env": {name: value for name, value in env.items() if value is not None},
        "cwd": cwd,
    }


def _env_file(path: Path) -> Json:
    from dotenv import dotenv_values

    try:
        data = bounded.read(path, documents.MAX_SETTINGS_BYTES)
        text = io.StringIO(data.decode(json.detect_encoding(data)), newline=None)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise UsageError(f"Cannot read its `envFile`, {path}: {reason}.") from None
    return dict(dotenv_values(stream=text, interpolate=False))


def _headers(entry: Json, variables: Variables) -> Any:
    headers = variables.expand(entry.get("headers") or {})
    if not (helper := entry.get("headersHelper")):
        return headers
    try:
        # The format says that it is a line for the shell, which fills in its variables itself.
        done = subprocess.run(
            str(helper),
            shell=True,
            cwd=variables.workspace,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_HELPER_SECONDS,
            check=True,
        )
        return {**headers, **documents.parse_json(done.stdout)}
    except (subprocess.SubprocessError, ValueError, TypeError):
        raise UsageError(
            f"`headersHelper` must print a JSON object and exit with 0, within {_HELPER_SECONDS} s."
        ) from None


def _restrictions(entry: Json, variables: Variables) -> tuple[list[str] | None, list[str], Any]:
    """Return the tools to use or None for all, those to leave out, and `Server`'s `confirm`."""
    entry = entry | {
        key: variables.expand(entry[key]) for key in ("only", "confirm") if key in entry
    }
    for key in ("only", "confirm"):
        entry |= {key: [entry[key]]} if isinstance(entry.get(key), str) else {}
    policies = _policies(entry)
    # Gemini CLI allows `name(arguments)`, and looks only at the name.
    lists = [[n.partition("(")[0] for n in names_at(entry, k)] for k in _INCLUDING if k in entry]
    if "tools" in entry and not any(isinstance(each, dict) for each in entry["tools"]):
        lists.append(names_at(entry, "tools"))
    lists = [names for names in lists if "*" not in names]
    only = [name for name in lists[0] if all(name in each for each in lists)] if lists else None
    excluded = [name.partition("(")[0] for key in _EXCLUDING for name in names_at(entry, key)]
    excluded += [name for name, policy in policies if policy in ("always_deny", "blocked")]
    asked = [name for name, policy in policies if policy in ("always_ask", "ask")]
    confirm = entry.get("confirm", False)
    if confirm is True or not _flag(entry, "trust", True):
        return only, excluded, True
    return only, excluded, [*asked, *(() if confirm is False else names_at(entry, "confirm"))]


def _policies(entry: Json) -> list[tuple[str, str]]:
    """Return what Claude Code's `tools` and `toolPermissions` say of each tool."""
    listed, table = entry.get("tools", []), entry.get("toolPermissions", {})
    if not (isinstance(listed, list) and isinstance(table, dict)):
        raise UsageError("`tools` must be a list, and `toolPermissions` an object.")
    policies = list(table.items())
    if any(isinstance(each, dict) for each in listed):
        for each in listed:
            if not (isinstance(each, dict) and isinstance(each.get("name"), str)):
                raise UsageError("Each of `tools` must be an object with a `name`.")
            _check_keys(each, ("name", "permission_policy"))
            policies.append((each["name"], each.get("permission_policy", "allow")))
    known = ("allow", "ask", "blocked", "always_allow", "always_ask", "always_deny")
    for name, policy in policies:
        if policy not in known:
            raise UsageError(f"The policy for {name!r} must be one of: {', '.join(known)}.")
    return policies


def _oauth(name: str, entry: Json, variables: Variables) -> OAuthOptions | None:
    from mcp.client.oauth import ServerSettings

    if entry.get("authProviderType", "dynamic_discovery") != "dynamic_discovery":
        raise UsageError("Its `authProviderType` is not supported. Give a token in `headers`.")
    given = entry.get("oauth", entry.get("auth", True))
    given = {"enabled": given is not False} if given in ("oauth", True, False) else given
    if not isinstance(given, dict):
        raise UsageError('`auth` must be "oauth", false, or an object with a `clientId`.')
    _check_keys(given, (*_OAUTH_KEYS, "scopes", "callbackPort", "enabled", *_DISCOVERED))
    if not _flag(given, "enabled", True):
        return None
    given = variables.expand(given)
    options: Json = {_OAUTH_KEYS[key]: str(given[key]) for key in _OAUTH_KEYS if given.get(key)}
    if port := given.get("callbackPort"):
        options.setdefault("redirect_uri", f"http://localhost:{port}/callback")
    if "scopes" in given:
        scopes = given["scopes"]
        options["scopes"] = (
            *(scopes.split() if type(scopes) is str else names_at(given, "scopes")),
        )
    made = OAuthOptions(**options, entry=(str(variables.file), name))
    try:
        ServerSettings(
            scopes=made.scopes, redirect_uri=made.redirect_uri, allow_fixed_redirect_uri=True
        )
    except ValueError as error:
        raise UsageError(f"Its OAuth settings are not valid: {error}.") from None
    return made
