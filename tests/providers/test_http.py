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
from kotto._providers.remote.wires import connections
from support.asking import ask, eventually
from support.process import command
from support.servers import Raw, Server, says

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
    connections.load_certificates.cache_clear()
    yield file
    connections.load_certificates.cache_clear()


def test_tls_is_verified_and_its_connection_kept(certificate, monkeypatch, stream):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with Server(then=says("Hi" * 20_000, piece=999), tls=tls) as server:
        with pytest.raises(kotto.TransportError, match="certificate"):
            ask(server, "compatible", retries=0)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        connections.load_certificates.cache_clear()
        for _ in range(2):
            assert ask(server, "compatible", stream=stream, retries=0).message.text == "Hi" * 20_000
        assert (server.count, server.accepted) == (2, 1)
        with pytest.raises(kotto.TransportError, match="mismatch"):
            ask(server, "compatible", base_url=server.url.replace("127.0.0.1", "localhost"))


def test_a_proxy_is_used_unless_the_host_is_exempt(monkeypatch, stream):
    with Server(then=says("Direct")) as server, Server(then=says("Proxied")) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        monkeypatch.setattr(connections, "_LOOPBACK", ())
        for _ in range(2):
            assert ask(server, "compatible", stream=stream).message.text == "Proxied"
        assert (proxy.requests[0].path, proxy.accepted) == (f"{server.url}/chat/completions", 1)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with Server(says("Direct")) as exempt:
            assert ask(exempt, "compatible").message.text == "Direct"


def test_loopback_is_never_proxied(monkeypatch):
    with Server(says("Hi")) as server, Server() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.origin)
        assert ask(server, "compatible").message.text == "Hi"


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
                incoming.read()
            served.append(reply)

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


def test_a_plain_request_imports_no_sdk_and_no_httpx(tmp_path):
    with Server(says("Hi")) as server:
        program = (
            f"import sys, kotto; config = kotto.Config(model='openai', base_url='{server.url}');"
            "print(kotto.gen(str, 'Hi', using=[config]), {'httpx2', 'openai'} & set(sys.modules))"
        )
        assert command("python", "-c", program, cwd=tmp_path).stdout == "Hi set()\n"
