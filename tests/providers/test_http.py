"""HTTP itself: TLS, proxies, compression, and servers that bend the rules."""

import datetime
import gzip
import ipaddress
import json
import socket
import ssl
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import kotto
from kotto._engine.concurrency import io_loop
from kotto._host import http
from kotto._providers import choice
from support.asking import KEY, ask, eventually
from support.process import command
from support.servers import Failure, Raw, Server, says

HI = json.dumps({"choices": [{"message": {"content": "Hi"}}]}).encode()
OK = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(HI), HI)


@pytest.fixture
def certificate(tmp_path):
    """A self-signed certificate for 127.0.0.1, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    day = datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    builder = builder.add_extension(x509.SubjectAlternativeName([address]), critical=False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    file = tmp_path / "certificate.pem"
    file.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return file


def test_tls_is_verified_and_its_connection_kept(certificate, monkeypatch, stream):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with Server(then=says("Hi" * 20_000, piece=999), tls=tls) as server:
        with pytest.raises(kotto.TransportError, match=r"certificate.*SSL_CERT_FILE"):
            ask(server, "compatible", retries=0)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        io_loop.submit(choice.release()).result(20)
        for _ in range(2):
            assert ask(server, "compatible", stream=stream, retries=0).message.text == "Hi" * 20_000
        assert (server.count, server.accepted) == (2, 1)
        with pytest.raises(kotto.TransportError, match="mismatch"):
            ask(server, "compatible", base_url=server.url.replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize("exemption", ["127.0.0.1", "example.com, 127.0.0.0/8", "*"])
def test_a_proxy_is_used_unless_the_host_is_exempt(monkeypatch, model, exemption):
    monkeypatch.setattr(http, "is_loopback", lambda url: False)
    with Server() as server, Server(then=says("Proxied")) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        for _ in range(2):
            assert ask(server, model).message.text == "Proxied"
        assert proxy.requests[0].path.startswith(server.url)
        assert proxy.accepted == 1
        monkeypatch.setenv("NO_PROXY", exemption)
        with Server(says("Direct")) as exempt:
            assert ask(exempt, model).message.text == "Direct"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST"])
def test_loopback_is_never_proxied(monkeypatch, model, host):
    with Server(says("Hi")) as server, Server() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.origin)
        url = server.url.replace("127.0.0.1", host)
        assert ask(server, model, base_url=url).message.text == "Hi"


def test_a_proxy_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setattr(http, "is_loopback", lambda url: False)
    monkeypatch.setenv("HTTP_PROXY", "ftp://me:hunter2@127.0.0.1")
    with Server() as server, pytest.raises(kotto.UsageError, match="HTTP_PROXY") as caught:
        ask(server, "compatible")
    assert "hunter2" not in str(caught.value)


def test_no_cookie_is_sent_back(model):
    with Server(Failure(503, headers={"set-cookie": "a=b"}), says("Hi")) as server:
        ask(server, model)
    assert "cookie" not in server.requests[1].headers


@pytest.mark.parametrize("key", [KEY, None])
def test_the_openai_package_takes_nothing_from_the_environment(monkeypatch, key):
    for name in ("ADMIN_KEY", "PROJECT_ID", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nX-Other: ambient")
    with Server(says("Hi")) as server:
        ask(server, "openai", api_key=key)
    sent = server.requests[0].headers
    assert (sent.get("authorization"), sent["x-stainless-lang"]) == (
        key and f"Bearer {key}",
        "python",
    )
    assert "ambient" not in str(sent)


def test_a_compressed_body():
    encoding = {"content-encoding": "gzip"}
    with Server(Raw(gzip.compress(HI), headers=encoding), Raw(HI, headers=encoding)) as server:
        assert ask(server, "compatible", retries=0).message.text == "Hi"
        with pytest.raises(kotto.TransportError):
            ask(server, "compatible", retries=0)


def test_a_path_outside_ascii_is_escaped_once():
    with Server(says("Hi")) as server:
        ask(server, "compatible", base_url=f"{server.origin}/grö%20e?a=%2F&b=ü#part")
    assert server.requests[0].path == "/gr%C3%B6%20e/chat/completions?a=%2F&b=%C3%BC"
    assert server.requests[0].headers["host"] == server.origin.removeprefix("http://")


@contextmanager
def answering(*replies):
    """A server that sends these bytes on one connection each, and then stops writing."""

    def serve():
        for reply in replies:
            with listener.accept()[0] as connection, connection.makefile("rb") as incoming:
                incoming.readline()
                connection.sendall(reply)
                connection.shutdown(socket.SHUT_WR)
                served.append(reply)
                incoming.read()

    served = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}", served=served)


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.0 200 OK\r\n\r\n" + HI,
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK,
        OK + b"HTTP/1.1 408 Request Timeout\r\n\r\n",
        OK.replace(b"OK\r\n", b"OK\r\nconnection: close\r\nx-name: \xe9\r\n"),
    ],
)
def test_an_unusual_response_is_read_and_does_not_spoil_the_next(reply):
    with answering(reply, OK) as server:
        assert ask(server, "compatible", retries=0).message.text == "Hi"
        assert eventually(lambda: server.served)
        assert ask(server, "compatible", retries=0).message.text == "Hi"


@pytest.mark.parametrize(
    "reply",
    [b"", OK[:10], OK[:-5], b"SSH-2.0\r\n\r\n", b"HTTP/1.1 101 Switching\r\n\r\n"],
)
def test_what_is_no_whole_response_is_a_transport_error(reply):
    with answering(reply) as server, pytest.raises(kotto.TransportError):
        ask(server, "compatible", retries=0)


@pytest.mark.parametrize(("name", "loaded"), [("openai", True), ("compatible", False)])
def test_only_its_own_provider_loads_the_openai_package(tmp_path, name, loaded):
    with Server(says("Hi")) as server:
        program = (
            f"import sys, kotto; config = kotto.Config(model='{name}', base_url='{server.url}');"
            "print('httpx2' in sys.modules, kotto.gen(str, 'Hi', using=[config]),"
            " 'openai' in sys.modules)"
        )
        assert command("python", "-c", program, cwd=tmp_path).stdout == f"False Hi {loaded}\n"
