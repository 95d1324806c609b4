import json
import subprocess
import threading

import pytest

from support.process import SCRIPTS
from support.servers import Failure, calls


def rate(request):
    text = request.body["messages"][-1]["content"].removeprefix("Rate: ")
    if text == "spam":
        return calls("error", type="not a review", message="It is spam.")
    return calls("result", value=len(text))


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_one_input(kotto):
    assert kotto("run", "rate.py", "--input", '{"text": "très"}', replies=[rate]).stdout == "4\n"


def test_lines_come_back_in_order_with_failures_in_their_place(kotto, server):
    server.then = rate
    typed = '\ufeff{"text": "é"}\r\n\r\n{"text": \r\n{"txt": "a"}\r\n'
    typed += '{"text": "spam"}\r\n{"text": "abc"}'
    done = kotto("run", "rate.py", "--input", "-", input=typed)
    first, *failed, final = lines(done)
    assert (done.returncode, first, final) == (1, 1, 3)
    assert [(line["error"]["line"], line["error"]["type"]) for line in failed] == [
        (3, "invalid input"),
        (4, "invalid input"),
        (5, "not a review"),
    ]
    assert "5/5" in done.stderr


def test_several_run_at_a_time(kotto, server):
    together = threading.Barrier(4)

    def rate_together(request):
        together.wait(30)
        return rate(request)

    server.then = rate_together
    typed = "".join(json.dumps({"text": "x" * n}) + "\n" for n in range(1, 13))
    done = kotto("run", "rate.py", "--input", "-", input=typed)
    assert (done.returncode, lines(done)) == (0, list(range(1, 13)))


@pytest.mark.parametrize(
    ("line", "cause"),
    [(b'{"text": "\xe9"}', "UTF-8"), (b"x" * 9_000_000, "longer")],
    ids=["latin", "huge"],
)
def test_an_unreadable_line_names_its_cause(folder, server, model, line, cause):
    server.then = rate
    words = [SCRIPTS / "kotto", "run", "rate.py", *model, "--input", "-"]
    done = subprocess.run(
        words, cwd=folder, input=line + b'\n{"text": "ab"}\n', capture_output=True
    )
    failed, final = lines(done)
    assert (cause in failed["error"]["message"], final) == (True, 2)


def test_a_refused_key_stops_the_batch(kotto, server):
    server.then = Failure(401, "who are you")
    done = kotto("run", "rate.py", "--input", "-", input='{"text": "a"}\n' * 5000)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (1, "", False)
    assert server.count < 1500
