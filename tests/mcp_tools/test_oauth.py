"""Signing in to a server, and staying signed in."""

import json
import logging
import stat
import subprocess
import sys
import webbrowser
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp.client.oauth import ClientCredentialsAuth

import kotto
from kotto._host import person
from kotto.mcp import ConnectError, Server
from kotto.mcp._login import login, logout
from kotto.mcp._servers_file import read_servers
from kotto.testing import call
from support.mcp_client import results
from support.mcp_http import listening
from support.mcp_oauth import Authority, browse
from support.process import command


@pytest.fixture(scope="module")
def running():
    authority = Authority()
    with listening(authority) as authority.url:
        yield authority


@pytest.fixture
def authority(running, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", browse)
    running.reset()
    return running


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(person, "is_present", lambda: True)


def whoami(server):
    return results(server, call("whoami"))[0].text


def test_a_user_signs_in_calls_and_goes_on_after_the_token_expires(
    authority, terminal, caplog, capfd, home
):
    caplog.set_level(logging.DEBUG)
    with Server(url=authority.url, auth="oauth") as server, ThreadPoolExecutor() as pool:
        assert whoami(server) == '"ada"'
        authority.valid.clear()
        assert list(pool.map(whoami, [server] * 6)) == ['"ada"'] * 6
    assert authority.grant_types() == ["authorization_code", "refresh_token"]
    said = caplog.text + "".join(capfd.readouterr())
    assert not any(token in said for token in authority.issued)
    (file,) = [p for p in home.rglob("*") if p.is_file()]
    assert authority.issued[-1].encode() in file.read_bytes()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_later_processes_refresh_once_between_them(authority):
    login(authority.url, None, ())
    authority.valid.clear()
    program = (
        "import sys, kotto\n"
        "print(kotto.tools(kotto.mcp.Server(url=sys.argv[1], auth='oauth'))[0].call())"
    )
    words = [sys.executable, "-c", program, authority.url]
    started = [subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=-1) for _ in range(2)]
    assert [each.communicate(timeout=120)[0] for each in started] == [b"ada\n"] * 2
    assert authority.grant_types() == ["authorization_code", "refresh_token"]


def test_with_no_terminal_the_error_names_the_command(authority, home, tmp_path):
    with pytest.raises(ConnectError, match=f"Run `kotto login {authority.url}`"):
        results(Server(url=authority.url, auth="oauth"))
    with pytest.raises(ConnectError, match="Run `kotto login URL`"):
        results(Server(url=f"{authority.url}?key=dummy-secret", auth="oauth"))
    with pytest.raises(ConnectError, match=r'401\. Give `auth="oauth"`'):
        results(Server(url=authority.url))
    assert not list(home.iterdir()) and not authority.asked
    browser = tmp_path / "browser"
    script = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
    browser.write_text(f"#!{sys.executable}\n{script}\n")
    browser.chmod(0o700)
    done = command("kotto", "login", authority.url, cwd=tmp_path, env={"BROWSER": str(browser)})
    assert done.returncode == 0 and "Signed in" in done.stderr, done.stderr
    assert whoami(Server(url=authority.url, auth="oauth")) == '"ada"'
    logout(authority.url, None)
    with pytest.raises(ConnectError, match="kotto login"):
        results(Server(url=authority.url, auth="oauth"))


def test_a_sign_in_that_ends_in_mid_run_is_a_plain_failure(authority, caplog):
    login(authority.url, None, ())
    with Server(url=authority.url, auth="oauth") as server:
        (tool,) = kotto.tools(server)
        authority.valid.clear()
        authority.refreshable.clear()
        with pytest.raises(kotto.Feedback, match="sign in, so the call was not made"):
            tool.call()
        assert "kotto login" in caplog.text
        login(authority.url, None, ())
        assert tool.call() == "ada"


def test_a_call_that_needs_another_scope(authority, caplog, monkeypatch):
    login(authority.url, None, ())
    server, authority.needed_scope = Server(url=authority.url, auth="oauth"), "write"
    assert "not made" in whoami(server) and "--scope=write`" in caplog.text
    login(authority.url, None, ["write"])
    assert whoami(server) == '"ada"'
    monkeypatch.setattr(person, "is_present", lambda: True)
    authority.needed_scope = "admin"
    assert whoami(server) == '"ada"' and authority.asked[-1]["scope"] == "write admin"


@pytest.mark.parametrize(
    "keys",
    [
        {"oauth": {"clientId": "mine", "clientSecret": "${SECRET}", "scopes": "read"}},
        {"auth": {"CLIENT_ID": "mine", "CLIENT_SECRET": "${env:SECRET}", "scopes": ["read"]}},
    ],
)
def test_a_servers_file_may_name_a_registered_client(authority, keys, project, monkeypatch, home):
    monkeypatch.setenv("SECRET", "dummy-client-secret")
    (file := project / "m.json").write_text(
        json.dumps({"servers": {"wiki": {"url": authority.url, **keys}}})
    )
    with pytest.raises(ConnectError, match=r"Run `kotto login \S*m.json wiki`"):
        results(read_servers(file)["wiki"])
    login(str(file), None, ())
    authority.valid.clear()
    assert whoami(read_servers(file)["wiki"]) == '"ada"'
    assert (authority.registered, authority.asked[0]["scope"]) == (0, "read")
    assert [form["client_secret"] for form in authority.grants] == ["dummy-client-secret"] * 2
    assert not any(b"dummy-client" in p.read_bytes() for p in home.rglob("*") if p.is_file())


def test_an_auth_object_of_the_sdk(authority):
    client = {"client_id": "robot", "client_secret": "dummy", "scopes": []}
    auth = ClientCredentialsAuth(authority.url, issuer=authority.url.removesuffix("/mcp"), **client)
    assert whoami(Server(url=authority.url, auth=auth)) == '"ada"'
    assert authority.grant_types() == ["client_credentials"]


def test_a_local_server_is_never_reached_through_a_proxy(authority, terminal, web, monkeypatch):
    for name in ("HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, web.url.removesuffix("/mcp"))
    assert whoami(Server(url=authority.url, auth="oauth")) == '"ada"' and not web.methods
