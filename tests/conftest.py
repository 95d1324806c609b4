"""Each test, and each process that it starts, gets an allow-listed environment and a new home."""

import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from support.process import SCRIPTS

# Beyond the basics, these are what downloads need behind a mirror or a private certificate.
ALLOWED = (
    *("TMPDIR", "SYSTEMROOT", "CI"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("HF_HUB_DISABLE_XET", "HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT"),
)
KEPT = {name: os.environ[name] for name in ALLOWED if name in os.environ}
KEPT["PATH"] = os.pathsep.join([str(SCRIPTS), os.defpath])

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    # A background job inherits an ignored Ctrl-C, and would pass that on to what the tests start.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    passed_on = {name: value for name, value in os.environ.items() if name.startswith("PYTEST_")}
    os.environ.clear()
    os.environ.update(KEPT, **passed_on, LANG="C.UTF-8", KOTTO_MODEL="local")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder to import from. What is imported from it is forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    # Compared as text: `Path.is_relative_to` on every module adds minutes to the suite.
    inside = f"{tmp_path}{os.sep}"
    # Last first: a namespace package looks its parent up to know its own path.
    for name, module in sorted(sys.modules.items(), reverse=True):
        places = (
            [vars(module).get("__file__"), *list(vars(module).get("__path__") or [])[:1]]
            if hasattr(module, "__dict__")
            else []
        )
        if any(f"{place}{os.sep}".startswith(inside) for place in places):
            del sys.modules[name]
