import gzip
import itertools
import socket
import tracemalloc

import pytest

from kotto import UsageError
from kotto.toolbox import Fetch
from support.servers import Raw
from support.sites import Site, drip, moved


@pytest.fixture
def site():
    with Site({"/": "Grüße"}) as site:
        yield site


@pytest.fixture
def other():
    with Site({"/": "secret"}) as site:
        yield site


def test_a_named_host_is_fetched_and_the_model_knows_the_hosts(either, site):
    assert either.gets(Fetch(site.host), "fetch", url=site.url) == "Grüße"
    assert site.host in either.script.requests[0].messages[0].text


@pytest.mark.parametrize(
    "form", ["http://{other}/", "http://{site}@{other}/", "http://{other}/#@{site}", "{site.url}"]
)
def test_another_host_is_never_reached(model, site, other, form):
    site.pages["/"] = moved(other.url)
    url = site.url if form == "{site.url}" else form.format(site=site.host, other=other.host)
    told = model.is_refused(Fetch(site.host), "fetch", url=url)
    assert f"{other.host} is not allowed. The hosts: {site.host}" in told
    assert not other.visits


@pytest.mark.parametrize(
    ("rule", "host", "allowed"),
    [
        ("shop.test:{port}", "SHOP.test.", True),
        ("Shop.Test:{port}", "shop.test", True),
        ("bücher.test:{port}", "xn--bcher-kva.test", True),
        ("*.shop.test:{port}", "a.b.shop.test", True),
        ("*.shop.test:{port}", "shop.test", False),
        ("*.shop.test:{port}", "myshop.test", False),
        ("shop.test:{port}", "www.shop.test", False),
        ("shop.test:{port}", "shop.test.other.test", False),
        ("shop.test", "shop.test", False),
    ],
)
def test_how_hosts_match(model, site, monkeypatch, rule, host, allowed):
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: look_up("127.0.0.1", *a, **k))
    ask = model.gets if allowed else model.is_refused
    ask(Fetch(rule.format(port=site.server_port)), "fetch", url=f"http://{host}:{site.server_port}")
    assert bool(site.visits) == allowed


def test_redirects_among_named_hosts_carry_no_cookie_and_their_bodies_are_not_read(
    model, site, other
):
    site.pages |= {"/a": Raw(drip(), 301, {"location": "b", "set-cookie": "id=1"})}
    site.pages |= {"/b": moved(other.url)}
    assert model.gets(Fetch(site.host, other.host), "fetch", url=f"{site.url}/a") == "secret"
    assert "cookie" not in other.visits[0][1]


@pytest.mark.parametrize("form", ["file://{file}", "ftp://{host}/", "{host}/", "", "http://"])
def test_only_http_and_https(model, site, tmp_path, form):
    (tmp_path / "note").write_text("secret")
    url = form.format(file=tmp_path / "note", host=site.host)
    assert "http:// and https://" in model.is_refused(Fetch(site.host), "fetch", url=url)
    assert not site.visits


ZIPPED = {"content-encoding": "gzip"}


@pytest.mark.parametrize(
    ("page", "told"),
    [
        (Raw(b"x" * 1001), "limit of 1,000 bytes"),
        (Raw(itertools.repeat(b"x" * 100)), "limit of 1,000 bytes"),
        (Raw(drip(), headers={"content-length": "5000"}), "limit of 1,000 bytes"),
        (Raw(gzip.compress(b"x" * 1001), headers=ZIPPED), "limit of 1,000 bytes"),
        (Raw(b"x", headers={"content-encoding": "gzip, gzip"}), "more than once"),
        (Raw(b"not gzip", headers=ZIPPED), "request failed"),
        (Raw(b"short", headers={"content-length": "50"}), "request failed"),
        (Raw(b"\x89PNG\0", headers={"content-type": "image/png"}), "image/png"),
        (Raw(b"", 404), "404 Not Found"),
        (moved("/"), "more than 10 times"),
        (moved("http://127.0.0.1:port/"), "Not fetched"),  # The reason depends on httpx2's version.
        (moved("ftp://127.0.0.1/"), "http:// and https://"),
    ],
)
def test_what_is_refused(model, site, page, told):
    site.pages["/"] = page
    assert told in model.is_refused(Fetch(site.host, max_bytes=1000), "fetch", url=site.url)


def test_a_compressed_body_is_never_unpacked_whole(model, site):
    site.pages["/bomb"] = Raw(gzip.compress(b"x" * 50_000_000, 1), headers=ZIPPED)
    fetch = Fetch(site.host)
    model.gets(fetch, "fetch", url=site.url)
    tracemalloc.start()
    try:
        assert "larger" in model.is_refused(fetch, "fetch", url=f"{site.url}/bomb")
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()


def test_a_slow_drip_meets_the_time_limit(either, site):
    site.pages["/"] = drip()
    assert "0.2 s" in either.is_refused(Fetch(site.host, timeout=0.2), "fetch", url=site.url)


@pytest.mark.parametrize(
    ("data", "charset"),
    [
        ("é".encode("utf-8-sig"), "utf-8"),
        ("é".encode("latin-1"), "ISO-8859-1"),
        ("é".encode("utf-16"), "utf-16"),
        ("é".encode(), "no-such-charset"),
        ("é".encode(), "punycode"),
    ],
)
def test_charsets(model, site, data, charset):
    site.pages["/"] = Raw(data, headers={"content-type": f"text/plain; charset={charset}"})
    assert model.gets(Fetch(site.host), "fetch", url=site.url) == "é"


def test_long_text_comes_in_pages(model, site):
    site.pages["/"] = "a" * 20_000 + "end"
    assert model.gets(Fetch(site.host), "fetch", url=site.url).endswith("start=20000]")
    assert model.gets(Fetch(site.host), "fetch", url=site.url, start=20_000) == "end"
    assert "0 to 20003" in model.is_refused(Fetch(site.host), "fetch", url=site.url, start=-1)


@pytest.mark.parametrize(
    "hosts", [(), ("*",), ("",), ("https://a.test",), ("a.test/docs",), (["a.test"],), ("a, b",)]
)
def test_a_bad_host_is_the_programmers_error(hosts):
    with pytest.raises(UsageError, match=r"example\.com"):
        Fetch(*hosts)


def test_a_bad_limit_is_the_programmers_error():
    with pytest.raises(UsageError, match="`timeout` is None"):
        Fetch("a.test", timeout=None)
