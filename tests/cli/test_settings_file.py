"""`kotto config` changes one setting, and leaves the rest of the file as the user wrote it."""

import pytest

from kotto._host import preferences


@pytest.mark.parametrize(
    "layout",
    [
        '# Ours.\n[openai]\nkey = "old"  # Until May.\n',
        '\ufeff# Ours.\r\nopenai.key = "old"  # Until May.\r\n',
        '# Ours.\n"openai.key" = "old"  # Until May.\n',
        '# Ours.\nopenai = { key = "old" }  # Until May.\n',
        '# Ours.\nopenai.key = "old"  # Until May.\nmodel = "a"\nopenai.base_url = "b"\n',
    ],
)
def test_comments_are_kept(layout):
    preferences.folder().mkdir(parents=True)
    preferences.path().write_bytes(layout.encode())
    wanted = {"openai.key": 'n"é', "groq.key": "g", "model": "groq", "openai.organization": "o"}
    for name, value in {**wanted, "openai.base_url": ""}.items():
        preferences.change(name, value)
    assert preferences.load() == wanted
    assert preferences.path().read_text("utf-8").count("# ") == 2
    for name in wanted:
        preferences.change(name, "")
    assert preferences.load() == {}
