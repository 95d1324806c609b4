"""A real Postgres server on loopback, with a database for each test."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import psycopg

from support.cluster import free_port, until

BIN = Path(sys.prefix, "postgres", "bin")
INSTALLED = (BIN / "postgres").exists()
MISSING = (
    "There is no Postgres server. `make test` installs conda-forge's postgresql, if it finds"
    " micromamba, mamba or conda and that can reach the channel."
)
PASSWORD = "plum-and-quince"


class Postgres(AbstractContextManager):
    def __init__(self, *, durable=False):
        # Not under pytest's folder, which only its owner may enter.
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="kotto-postgres-")), free_port()
        self._settings = {"port": self.port, "listen_addresses": "127.0.0.1"}
        self._settings |= {"unix_socket_directories": "", "max_connections": 200}
        self._settings |= {} if durable else {"fsync": "off", "full_page_writes": "off"}
        self._child = None
        (self.folder / "password").write_text(PASSWORD)
        # The server refuses to run as root. The one right that it keeps lets it reach its own
        # program, if that is in a folder such as /root.
        self._as_user = []
        if os.geteuid() == 0:
            shutil.chown(self.folder, 65534, 65534)
            shutil.chown(self.folder / "password", 65534, 65534)
            self._as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            if not all(each.stat().st_mode & 1 for each in BIN.resolve().parents):
                self._as_user += [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]

    def __enter__(self):
        words = ["--username=kotto", "--pwfile=password", "--auth=password", "--no-sync"]
        if self._spawn("initdb", "data", "--encoding=UTF8", "--locale=C", *words).wait():
            raise RuntimeError((self.folder / "log").read_text())
        return self.start()

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        self._child = self._spawn("postgres", "-D", "data", *settings)
        until(self._answers)
        return self

    def stop(self):
        """End the server at once, as a crash would. It recovers when it is started again."""
        self._child.send_signal(signal.SIGQUIT)
        self._child.wait()

    def url(self, database="postgres", user="kotto", password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"d{os.urandom(6).hex()}"
        sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    def new_schema(self):
        """Return a URL as `new_database` does, in a small part of the time."""
        name = f"s{os.urandom(6).hex()}"
        sql(self.url(), f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def _spawn(self, program, *words):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                [*self._as_user, (BIN / program).resolve(), *words],
                cwd=self.folder,
                env={"PATH": os.defpath, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _answers(self):
        assert self._child.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError):
            return sql(self.url(), "SELECT 1")


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def dump(url):
    """Return what `pg_dump` writes of the schema that a URL uses."""
    [(schema,)] = sql(url, "SELECT current_schema()")
    words = [BIN / "pg_dump", "--schema", schema, url]
    return subprocess.run(words, check=True, capture_output=True, env={"LC_ALL": "C"}).stdout
