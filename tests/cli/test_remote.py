"""`kotto run URL`."""

import hashlib
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from support.keyboard import typing
from support.process import SCRIPTS, command
from support.servers import calls
from support.sites import Site, moved

AGENT = b"""
from kotto import Exit, use

print("imported")

class Hello:
    @use
    def greet(self, name: str) -> None:
        raise Exit(f"Hello, {name}.")

class Bye:
    @use
    def greet(self, name: str) -> None:
        raise Exit(f"Bye, {name}.")

agent = Hello
"""


@pytest.fixture
def site():
    with Site({"/hello.py": AGENT, "/latest": moved("/hello.py")}) as site:
        yield site


@pytest.fixture(autouse=True)
def greeting(server):
    server.then = calls("greet", name="Ada")


def saved(done):
    return Path(re.search("Saved: +(.*)", done.stderr)[1])


def test_it_says_what_it_got_and_refuses_with_nobody_to_ask(site, model, tmp_path):
    url = f"http://ada:hush@{site.host}/latest"
    done = command("kotto", "run", url, *model, cwd=tmp_path, input="y\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{site.url}/hello.py (redirected from {site.url}/latest)" in done.stderr
    assert f"{len(AGENT)} bytes" in done.stderr
    assert hashlib.sha256(AGENT).hexdigest() in done.stderr
    assert "--yes" in done.stderr
    assert "hush" not in done.stderr
    assert [file.read_bytes() for file in saved(done).parent.iterdir()] == [AGENT]


@pytest.mark.parametrize(
    ("typed", "status", "output"), [("y\n", 0, "imported\nHello, Ada.\n"), ("\n", 1, "")]
)
def test_it_asks_first(site, model, tmp_path, typed, status, output):
    with typing(typed) as terminal:
        done = subprocess.run(
            [SCRIPTS / "kotto", "run", f"{site.url}/hello.py", *model],
            cwd=tmp_path,
            stdin=terminal,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert (done.returncode, done.stdout) == (status, output), done.stderr
    assert "Run it? [y/N]" in done.stderr
    assert len(site.visits) == 1


def test_with_yes_a_name_an_odd_path_and_a_file_from_windows(site, model, tmp_path, home):
    path = "/..%2F..%2F__init__%1B.v2.txt"
    site.pages[path] = b"\xef\xbb\xbf" + AGENT.replace(b"\n", b"\r\n")
    done = command("kotto", "run", f"{site.url}{path}?raw=1:Bye", "--yes", *model, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "imported\nBye, Ada.\n"), done.stderr
    assert saved(done).name == "init_v2.py"
    assert saved(done).is_relative_to(home)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("http://{host}/ada/tools/blob/main/a.py", "/ada/tools/raw/main/a.py"),
        ("http://{host}/big.py", "limit of 1,000,000 bytes"),
        ("http://{host}/missing.py", "404 Not Found"),
        ("ftp://{host}/hello.py", "only whole http"),
        ("http://127.0.0.1:port/hello.py", "not valid"),
        # This spelling reaches the same server, but is not known as loopback.
        ("http://127.1:{port}/hello.py", "https:// is needed"),
        ("http://{host}/away.py", "https:// is needed"),
    ],
)
def test_what_is_refused_even_with_yes(site, model, tmp_path, home, url, told):
    site.pages["/ada/tools/blob/main/a.py"] = "\n\n<!DOCTYPE html>\n<html></html>"
    site.pages["/big.py"] = AGENT + b"#" * 1_000_000
    site.pages["/away.py"] = moved(f"http://127.1:{site.server_port}/hello.py")
    url = url.format(host=site.host, port=site.server_port)
    done = command("kotto", "run", url, "--yes", *model, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert told in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(home.rglob("*.py"))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_checks_the_certificate(tmp_path):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    tls, site = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Site({"/hello.py": AGENT})
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    site.socket = tls.wrap_socket(site.socket, server_side=True)
    with site:
        words = "kotto", "run", f"https://{site.host}/hello.py"
        assert "certificate" in command(*words, cwd=tmp_path).stderr
        trusting = command(*words, cwd=tmp_path, env={"SSL_CERT_FILE": "cert.pem"})
        assert saved(trusting).read_bytes() == AGENT
