"""The real worker process around a stand-in for the engine."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import kotto
from kotto import Message
from kotto._conversation.exchange import Request
from kotto._engine.concurrency.io_loop import submit
from kotto._providers.local import model as local
from kotto._providers.local.store import locate
from support.process import write_files

pytest.importorskip("huggingface_hub")

FOLDER = "my modèl"
ASK = f"import kotto; kotto.gen(str, 'Hi', using=[kotto.Config(model='local:{FOLDER}')])"


@pytest.fixture(autouse=True)
def folder(project, monkeypatch):
    engine = Path(__file__).with_name("fake_engine.py").read_bytes()
    files = {f"{FOLDER}/config.json": "{}", f"{FOLDER}/model.safetensors": ""}
    write_files(project, {**files, "engine/mistralrs.py": engine})
    monkeypatch.setenv("PYTHONPATH", str(project / "engine"))
    return project / FOLDER


def start(*messages, name=FOLDER, **settings):
    said = tuple(Message("user", each) if isinstance(each, str) else each for each in messages)
    model = local.open_model(name, kotto.Config(**settings))
    return submit(model.complete(Request("Be brief.", said), None))


def ask(*messages, **settings):
    return json.loads(start(*messages, **settings).result(60).message.text)


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stalled_process(folder):
    file = folder / "stalled"
    soon(lambda: file.exists() and file.read_text())
    return int(file.read_text())


def has_ended(pid):
    try:
        os.kill(pid, 0)
        return ") Z" in Path(f"/proc/{pid}/stat").read_text()
    except ProcessLookupError:
        return True
    except FileNotFoundError:
        return False


def test_first_use_says_so_and_callers_share_one_quiet_worker(capfd):
    assert local.open_model(FOLDER, kotto.Config()).context_window is None
    replies = [each.result(60) for each in [start(text) for text in "abc"]]
    seen = [json.loads(reply.message.text) for reply in replies]
    assert [each["messages"][-1]["content"] for each in seen] == ["a", "b", "c"]
    assert len({each["pid"] for each in seen}) == 1
    assert (seen[0]["temperature"], seen[0]["max_tokens"]) == (0, 2048)
    assert replies[0].usage == kotto.Usage(5, 3, 1, 0)
    assert local.open_model(FOLDER, kotto.Config()).context_window == 512
    out, err = capfd.readouterr()
    assert "First use: quantising" in err
    assert "engine log" not in out + err

    history = Message("system", "n = 1"), "a <|end|>", Message("assistant", "b"), "c"
    assert ask(*history, Message("system", "n = 2"))["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "n = 1\n\na < |end|>"},
        {"role": "assistant", "content": "b"},
        {"role": "user", "content": "c\n\nn = 2"},
    ]
    with pytest.raises(kotto.ContextOverflowError):
        ask("cut")
    with pytest.raises(kotto.OutputLimitError):
        ask("cut", max_tokens=3)


def test_an_answer_does_not_start_with_the_blank_lines_after_the_thinking():
    message = start("think").result(60).message
    assert (message.reasoning, message.text[:4]) == ("Hm.", " A\n{")


def test_a_cancel_or_a_crash_ends_the_worker_and_the_next_request_starts_another(project):
    stalling = start("stall")
    pid = stalled_process(project)
    stalling.cancel()
    soon(lambda: has_ended(pid))
    with pytest.raises(kotto.ServerError, match="status 9"):
        ask("crash")
    assert ask("Hi")["pid"] != pid


@pytest.mark.parametrize(("tokens", "requests"), [(5, 32), (510, 16), (8000, 2)])
def test_a_worker_is_replaced_before_what_it_keeps_fills_the_memory(tokens, requests):
    first, *others, next_one, same = (ask(str(tokens))["pid"] for _ in range(requests + 2))
    assert set(others) == {first}
    assert same == next_one != first
    soon(lambda: has_ended(first))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_first_use_leaves_nothing_broken(folder, number):
    (folder / "stall").touch()
    with subprocess.Popen([sys.executable, "-c", ASK], stderr=subprocess.DEVNULL) as program:
        pid = stalled_process(folder)
        program.send_signal(number)
    soon(lambda: has_ended(pid))
    kept = locate(FOLDER).kept
    assert not kept.exists()
    (folder / "stall").unlink()
    ask("Hi")
    assert [each for each in kept.parent.iterdir() if each.is_dir()] == [kept]


def test_two_programs_quantise_once(folder):
    with subprocess.Popen([sys.executable, "-c", ASK], stderr=subprocess.DEVNULL) as other:
        ask("Hi")
    assert (other.returncode, (folder / "quantised").read_text()) == (0, "x")


def test_a_model_that_the_engine_refuses(folder):
    (folder / "refuse").touch()
    with pytest.raises(kotto.UsageError, match=r"cannot quantise .* \(unknown architecture\)"):
        ask("Hi")
    assert not locate(FOLDER).kept.exists()


def test_weights_too_large_for_the_machine_are_not_quantised(folder):
    os.truncate(folder / "model.safetensors", 4 * 10**12)  # Sparse, so it takes no room.
    with pytest.raises(kotto.UsageError, match=r"needs 5000\.0 GB of memory"):
        ask("Hi")
    assert not (folder / "quantised").exists()


def test_damaged_weights_name_the_folder_to_delete():
    locate(FOLDER).kept.mkdir(parents=True)
    with pytest.raises(kotto.UsageError, match=r"\(no weights\)\. Delete .*my modèl-"):
        ask("Hi")


def test_a_download_without_a_connection(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(kotto.TransportError, match=r"Cannot download some/model .* `local:FOLDER`"):
        ask("Hi", name="some/model")


def test_new_weights_in_a_folder_are_kept_apart(folder):
    before = locate(FOLDER).kept
    (folder / "model.safetensors").write_text("trained further")
    assert locate(FOLDER).kept != before


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("./missing", {}, "neither a folder nor a name"),
        ("engine/mistralrs.py", {}, "neither a folder nor a name"),
        ("engine", {}, "holds no model"),
        (FOLDER, {"protocol": "native"}, "no native tool calls"),
    ],
)
def test_what_cannot_be_opened(name, settings, message):
    with pytest.raises(kotto.UsageError, match=message):
        local.open_model(name, kotto.Config(**settings))


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    with pytest.raises(kotto.UsageError, match=r"`local`: `pip install .*mistralrs"):
        local.open_model(None, kotto.Config())


def test_an_image():
    with pytest.raises(kotto.RequestError, match="reads only text"):
        ask(Message("user", "Look", (kotto.Image("AAAA"),)))


def test_a_text_document_is_read_and_a_pdf_is_refused():
    notes, pdf = map(kotto.Document.from_bytes, (b"Rent is due.", b"%PDF-1.4"))
    sent = ask(Message("user", "When?", documents=(notes,)))
    assert "Rent is due." in sent["messages"][-1]["content"]
    with pytest.raises(kotto.RequestError, match="reads only text"):
        ask(Message("user", "When?", documents=(pdf,)))


def test_a_job_that_waits_for_the_engine_is_dropped_once_the_budget_is_spent():
    async def main():
        runs = (kotto.agen(str, "Hi", using=using) for _ in range(5))
        return await asyncio.gather(*runs, return_exceptions=True)

    using = [kotto.Config(model=f"local:{FOLDER}"), kotto.token_budget(1)]
    with kotto.track() as spent:
        assert {type(each) for each in asyncio.run(main())} == {kotto.BudgetError}
    assert spent.total.turns == 1
