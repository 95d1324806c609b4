"""Running one of the manual's samples, and then each tool of it that has not run yet."""

import ast
import asyncio
import sys
from contextlib import contextmanager, suppress
from types import ModuleType

import httpx2

import kotto
from kotto.testing import Script, call
from support import anything

STEERING = (kotto.Exit, kotto.Handoff, kotto.Interrupt, kotto.Pause)
# `fetch` would leave the machine. The others end a run.
NOT_TRIED = {"fetch", "result", "exit", "error"}


def curious_model():
    """Return a model that calls each tool that it is offered once, and then answers."""
    tried = set(NOT_TRIED)

    def reply(request):
        for tool in request.tools:
            if tool.name not in tried:
                tried.add(tool.name)
                return simplest_call(tool)
        return anything.answer(request)

    return Script(*[reply] * 1000)


def simplest_call(tool):
    return call(tool.name, **anything.simplest(tool.parameters, tool.parameters))


class Sample:
    """A run hides a tool's exception from its caller, so each tool's body reports here."""

    def __init__(self, file):
        self.file, self.module = file, ModuleType("__main__")
        self.tree = ast.parse(file.read_text("utf-8"))
        self.not_run, self.errors = set(), []
        for node in ast.walk(self.tree):
            marks = " ".join(map(ast.unparse, getattr(node, "decorator_list", [])))
            if not isinstance(node, ast.ClassDef) and ("use" in marks or "tool" in marks):
                self.not_run.add(name := f"{node.name}, line {node.lineno}")
                watched = ast.parse(f"with __watch__({name!r}): ...").body[0]
                start = bool(ast.get_docstring(node))
                watched.body = node.body[start:] or watched.body
                node.body[start:] = [watched]

    @contextmanager
    def _watch(self, name):
        try:
            yield
        except STEERING:
            self.not_run.discard(name)
            raise
        except (kotto.Feedback, kotto.Paused):
            raise  # Neither is a fault, and neither shows that the rest of the body works.
        except Exception as error:
            self.errors.append(error)
            raise
        self.not_run.discard(name)

    def check(self, monkeypatch):
        vars(self.module).update(__file__=str(self.file), __watch__=self._watch)
        monkeypatch.setitem(sys.modules, "__main__", self.module)
        exec(compile(self.tree, self.file, "exec"), vars(self.module))
        for name, test in list(vars(self.module).items()):
            if name.startswith("test_") and not test.__code__.co_argcount:
                test()
        with kotto.configure(approve=lambda *_: True, tool_errors="raise"):
            # Last first: a factory or an app stands below the classes that it knows how to make.
            for name, thing in reversed(list(vars(self.module).items())):
                if isinstance(thing, kotto.Tool) or (self.not_run and not self.errors):
                    self._use(name, thing)
        if self.errors:
            raise self.errors[0]
        assert not self.not_run, f"No call ran to the end of: {sorted(self.not_run)}"

    def _use(self, name, thing):
        """Do with a top-level name what the text around the sample tells a reader to."""
        if isinstance(thing, kotto.Handler):
            asyncio.run(_visit(thing))
        elif type(thing).__name__ == "MCPServer":
            asyncio.run(_call_over_mcp(thing))
        elif name == "agent" and callable(thing):
            arguments = [kotto.AgentOptions([str(self.file)])][: thing.__code__.co_argcount]
            _call_each_tool(thing(*arguments))
        elif name == "agent":
            _call_each_tool(thing)
        elif isinstance(thing, kotto.Tool) or getattr(thing, "__module__", "") == "__main__":
            try:
                agent = thing() if isinstance(thing, type) else thing
                kotto.tools(agent)
            except (TypeError, ValueError, kotto.UsageError):
                return  # It needs arguments, or it has no tools.
            _call_each_tool(agent)


def _call_each_tool(agent):
    for tool in kotto.tools(agent):
        model = Script(simplest_call(tool), call("exit"))
        with kotto.configure(model=model), suppress(kotto.Paused):
            kotto.run(agent)


async def _visit(app):
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as client:
        (await client.get("http://localhost/")).raise_for_status()


async def _call_over_mcp(server):
    from mcp import Client

    async with Client(server) as client:
        for tool in (await client.list_tools()).tools:
            arguments = anything.simplest(tool.input_schema, tool.input_schema)
            assert not (await client.call_tool(tool.name, arguments)).is_error
