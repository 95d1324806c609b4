"""`python -m kottoc._cells`: the child process that compiles names of a running notebook.

It reads the cells and the wanted names as JSON, and prints a manifest or an error for each name,
so that a fault in one definition holds up no other. Nothing is stored.
"""

import gc
import json
import sys
from pathlib import Path
from typing import Any

from kotto._manifest import codec, project
from kottoc._cells.excerpt import Excerpt, compile_excerpt
from kottoc._cells.log import Log
from kottoc._diagnostics import CompileError, Fault


def answer(request: dict[str, Any]) -> dict[str, dict[str, Any]]:
    folder, cells = Path(request["folder"]), request["cells"]
    log, search_path = Log(cells, folder), [Path(each) for each in request["search_path"]]
    is_private = any(project.has_directive(c["text"].encode(errors="replace")) for c in cells)
    head = "# kotto: docstrings-only" if is_private else ""
    answers: dict[str, dict[str, Any]] = {}
    for name in request["names"]:
        if not (binders := log.binders(name)):
            continue
        newest = binders[0].text
        written = name.removeprefix(newest.private)
        try:
            statements, names = log.needed(name)
            excerpt = Excerpt(folder / "<notebook>.py", log, statements, head)
            manifest, warnings = compile_excerpt(excerpt, written, search_path)
            log.check_unpatched(names, {t.method for a in manifest.agents for t in a.tools})
        except Fault as fault:
            answers[name] = {"error": str(fault.diagnostic)}
        except CompileError as error:
            answers[name] = {"error": str(error)}
        else:
            answers[name] = {
                "manifest": codec.dumps(manifest).decode(),
                "written": written,
                "cell": newest.cell,
                "uses": sorted(names),
                "warnings": "\n\n".join(map(str, warnings)),
            }
    return answers


if __name__ == "__main__":
    gc.disable()  # The process is short, and the cells' syntax trees live as long as it does.
    print(json.dumps(answer(json.load(sys.stdin))))
