import stat

import pytest

from support.process import command

KEY = "sk-test-0123456789-abcdef"


@pytest.fixture
def config(tmp_path):
    return lambda *words, **options: command("kotto", "config", *words, cwd=tmp_path, **options)


def test_a_key_is_kept_private_and_shown_masked(config, home):
    config("openai.key", "-", input=f"{KEY}\n")
    config("model", "openai")
    (file,) = home.rglob("config.toml")
    assert (stat.S_IMODE(file.stat().st_mode), KEY in file.read_text()) == (0o600, True)
    assert config().stdout == "model = openai\nopenai.key = ****cdef\n"
    config("openai.key", "")
    assert config("openai.key").returncode == 1


@pytest.mark.parametrize(
    "words", [(KEY,), ("opnai.key", KEY), ("model", KEY), ("openai.key", f"a\n{KEY}")]
)
def test_a_mistake_saves_nothing_and_repeats_no_key(config, home, words):
    done = config(*words)
    assert (done.returncode, KEY in done.stderr, list(home.rglob("*.toml"))) == (2, False, [])


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b'\xef\xbb\xbfmodel = "groq"\r\n[openai]\r\n\tkey = "k"\r\n', "model = groq"),
        (b"model = groq\n", "line 1"),
        (b"model = 4\n", "quotes"),
        ('model = "groq"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_edited_by_hand(config, home, data, said):
    config("model", "openai")
    (file,) = home.rglob("config.toml")
    file.write_bytes(data)
    done = config()
    assert said in done.stdout + done.stderr
    assert file.read_bytes() == data


def test_a_linked_file_stays_linked(config, home, tmp_path):
    config("model", "openai")
    (link,) = home.rglob("config.toml")
    link.symlink_to(real := link.rename(tmp_path / "dotfile.toml"))
    config("model", "groq")
    assert (link.is_symlink(), real.read_text()) == (True, 'model = "groq"\n')
