import sys

from kotto.toolbox import AskUser
from support.keyboard import typing


def test_at_the_terminal_a_question_stays_text(either, monkeypatch, capsys):
    with typing("Zoë\n") as terminal:
        monkeypatch.setattr(sys, "stdin", terminal)
        assert either.gets(AskUser(), "ask_user", question="Name?\x1b[2J") == "Zoë"
    assert capsys.readouterr() == ("", "The model asks: Name?\\u001b[2J\n> ")


def test_with_nobody_to_ask(model):
    assert "nobody to ask" in model.is_refused(AskUser(), "ask_user", question="Name?")


def test_a_callback_may_be_plain_or_async(either):
    async def shout(question):
        return question.upper()

    assert either.gets(AskUser(str.lower), "ask_user", question="Name?") == "name?"
    assert either.gets(AskUser(shout), "ask_user", question="Name?") == "NAME?"
