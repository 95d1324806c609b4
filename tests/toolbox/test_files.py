import errno
import os
from pathlib import Path

import pytest

import kotto
from kotto.toolbox import Files, WritableFiles
from support.process import write_files


@pytest.fixture
def top(tmp_path):
    write_files(tmp_path, {"top/a.txt": "one", "top/my café/b.txt": "two", "top2/x.txt": "secret"})
    return tmp_path / "top"


def test_listing_and_reading(either, top):
    assert either.gets(Files(top), "list_files") == "a.txt\nmy café/"
    assert either.gets(Files(top), "read_file", path="my café/b.txt") == "two"
    assert either.gets(Files(top), "read_file", path=str(top / "a.txt")) == "one"


def test_writing_is_not_offered_unless_asked(model, top):
    assert [tool.name for tool in kotto.tools(Files(top))] == ["list_files", "read_file"]
    assert "read_file" in model.is_refused(Files(top), "write_file", path="a.txt", text="x")
    assert (top / "a.txt").read_text() == "one"


def test_a_mark_and_line_ends_make_no_difference(model, top):
    (top / "a.txt").write_bytes("é\r\n\tb\r\n".encode("utf-8-sig"))
    assert model.gets(Files(top), "read_file", path="a.txt") == "é\n\tb\n"
    model.gets(WritableFiles(top), "write_file", path="a.txt", text="é\n\tc\n")
    assert (top / "a.txt").read_bytes() == "é\r\n\tc\r\n".encode("utf-8-sig")


@pytest.mark.parametrize("tool", ["read_file", "write_file", "list_files"])
@pytest.mark.parametrize(
    "path",
    [
        *("..", "../top2/x.txt", "{outside}/x.txt", "my café/../../top2/x.txt", "a\0"),
        *("file-link", "folder-link", "folder-link/x.txt", "folder-link/new/y.txt", "dangling"),
        *("loop/../file-link", "missing/../file-link"),
    ],
)
def test_nothing_outside_is_reached(model, top, tool, path):
    outside = top.with_name("top2")
    (top / "file-link").symlink_to(outside / "x.txt")
    (top / "folder-link").symlink_to("../top2")
    (top / "dangling").symlink_to(outside / "new.txt")
    (top / "loop").symlink_to("loop")
    more = {"text": "changed"} if tool == "write_file" else {}
    told = model.is_refused(WritableFiles(top), tool, path=path.format(outside=outside), **more)
    assert "inside the top folder" in told
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"x.txt": "secret"}


def test_links_that_stay_inside_work_and_others_are_not_listed(model, top):
    (top / "in").symlink_to("a.txt")
    (top / "out").symlink_to("../top2")
    (door := top.with_name("door")).symlink_to(top)
    assert model.gets(Files(door), "list_files") == "a.txt\nin\nmy café/"
    model.gets(WritableFiles(door), "write_file", path="in", text="new")
    assert (top / "a.txt").read_text() == "new"


def test_the_folder_does_not_follow_the_working_folder(model, top, monkeypatch):
    monkeypatch.chdir(top)
    files = Files(".")
    monkeypatch.chdir(top.parent)
    assert model.gets(files, "read_file", path="a.txt") == "one"


@pytest.mark.parametrize(
    ("path", "told"),
    [
        ("missing", "No such file"),
        ("my café", "not a plain file"),
        ("pipe", "not a plain file"),
        ("binary", "UTF-8"),
        ("latin", "UTF-8"),
        ("big", "At most 10 "),
        ("n" * 5000, "too long"),
    ],
    ids=lambda text: text[:10],
)
def test_what_cannot_be_read(model, top, path, told):
    write_files(top, {"binary": b"\0\1", "latin": b"caf\xe9", "big": "x" * 11})
    os.mkfifo(top / "pipe")
    refusal = model.is_refused(Files(top, max_bytes=10), "read_file", path=path)
    assert told in refusal
    assert str(top) not in refusal


def test_writing_makes_folders_and_keeps_permissions(model, top):
    model.gets(WritableFiles(top), "write_file", path="new/deep/c.txt", text="é\n")
    assert (top / "new/deep/c.txt").read_bytes() == "é\n".encode()
    (top / "a.txt").chmod(0o700)
    model.gets(WritableFiles(top), "write_file", path="a.txt", text="")
    assert (top / "a.txt").stat().st_mode & 0o777 == 0o700


def test_a_hard_link_is_not_written_through(model, top):
    (top / "hard").hardlink_to(outside := top.with_name("top2") / "x.txt")
    model.gets(WritableFiles(top), "write_file", path="hard", text="changed")
    assert outside.read_text() == "secret"


@pytest.mark.parametrize(
    ("path", "text", "told"),
    [(".", "", "not a plain file"), ("a.txt", "", "read-only"), ("c", "é" * 6, "At most 10 ")],
)
def test_what_cannot_be_written(model, top, path, text, told):
    (top / "a.txt").chmod(0o444)
    files = WritableFiles(top, max_bytes=10)
    assert told in model.is_refused(files, "write_file", path=path, text=text)


def test_a_failed_write_loses_nothing_and_leaves_nothing(model, top, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(Path, "replace", full)
    assert "No space" in model.is_refused(WritableFiles(top), "write_file", path="a.txt", text="x")
    assert (top / "a.txt").read_text() == "one"
    assert sorted(os.listdir(top)) == ["a.txt", "my café"]


def test_a_missing_folder_is_the_programmers_error(top):
    with pytest.raises(kotto.UsageError, match="not a folder"):
        Files(top / "a.txt")


HIDDEN = [
    *(".env", "app/.ENV.local", "prod.env", ".env.", ".git/config", "app/.Git/hooks/pre-commit"),
    *(".aws/credentials", ".config/gh/hosts.yml", ".npmrc", "tls/server.KEY", "id_ed25519"),
]


@pytest.mark.parametrize("path", HIDDEN)
def test_a_credential_file_is_hidden_until_it_is_named(model, top, path):
    files = WritableFiles(top)
    assert "hidden" in model.is_refused(files, "write_file", path=path, text="x")
    assert not (top / path).exists()
    write_files(top, {path: "secret"})
    assert "hidden" in model.is_refused(files, "read_file", path=f"my café/../{path}")
    assert model.gets(Files(top, allow=[path]), "read_file", path=path) == "secret"


def test_no_link_or_listing_shows_a_credential_file(model, top):
    write_files(top, {".env": "secret", ".git/config": "secret"})
    write_files(top, dict.fromkeys([".env.example", ".gitignore", "secrets.py"], "plain"))
    (top / "soft").symlink_to(".env")
    (top / "repo").symlink_to(".git")
    shown = model.gets(Files(top), "list_files").splitlines()
    assert shown == [".env.example", ".gitignore", "a.txt", "my café/", "secrets.py"]
    os.link(top / ".env", top / "my café/hard")
    for path in ("soft", "repo/config", "my café/hard"):
        assert "hidden" in model.is_refused(Files(top), "read_file", path=path)
    assert "hidden" in model.is_refused(Files(top), "list_files", path="repo")
    assert model.gets(Files(top, allow=".git"), "read_file", path="repo/config") == "secret"
    assert model.gets(Files(top / ".git"), "read_file", path="config") == "secret"


def test_a_private_key_is_hidden_under_any_name(model, top):
    (top / "robot.json").write_text(f'{{"key": "-----BEGIN PRIVATE KEY-----\\n{"A" * 64}\\n"}}')
    assert "hidden" in model.is_refused(Files(top), "read_file", path="robot.json")
    assert "AAAA" in model.gets(Files(top, allow="*"), "read_file", path="robot.json")
