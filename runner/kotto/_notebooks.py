"""The cells that IPython or marimo has run. Their text stays in memory, and only kottoc parses it.

Neither library is imported here: a notebook is looked for only where one is already loaded. Every
mark loads this module, so its slower imports wait until there is a notebook.
"""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple


class Cell(NamedTuple):
    """One run of a cell. `kottoc._cells` gets these fields as JSON."""

    label: str
    text: str
    """As Python, with magics turned into calls."""
    started: float = 0
    reached: tuple[int, ...] = ()
    """The line where it failed or is now, then the line inside a magic there. Empty if it ended."""
    is_exact: bool = True
    """False where it may have got further than `reached`."""
    is_awaiting: bool = False
    private: str = ""
    """What marimo puts in front of this cell's `_names`."""


class Notebook:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.marked_in: dict[int, str] = {}
        """For each marked object, by identity: the text of the cell that marked it."""
        self.files: dict[str, tuple[object, bytes]] = {}
        """The spec and the bytes of each of the user's modules, from when it was first seen."""

    @property
    def folder(self) -> str:
        return os.getcwd()

    def cells(self) -> list[Cell]:
        """Return the cells in the order in which they took effect."""
        raise NotImplementedError

    def note(self, marked: object) -> None:
        """Record that the running cell marks an object."""
        raise NotImplementedError

    def texts_since(self, count: int) -> list[str]:
        """Return the texts of the cells that have started since `cells` gave this many."""
        return []

    def names_of(self, thing: object) -> list[str]:
        """Return the globals that hold an object."""
        return [name for name, value in self.namespace.copy().items() if value is thing]

    def note_files(self) -> None:
        self.files = module_files(own_modules(), self.files)


class _IPython(Notebook):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell.user_global_ns)
        self._shell = shell
        self._running: list[int] = []
        """Positions in the log. `%%capture` runs one cell inside another."""
        self._log: list[Cell] = []
        self._last_shown = getattr(sys, "last_traceback", None)
        self._catch_up()
        self.note_files()
        shell.events.register("pre_run_cell", self._start)
        shell.events.register("post_run_cell", self._finish)

    def _catch_up(self) -> None:
        """Log the cells that ran before kotto was imported, and the one that imports it."""
        import linecache
        import traceback

        failed = getattr(self._shell.history_manager, "exceptions", {})
        last_failure = _module_lines(traceback.walk_tb(getattr(sys, "last_traceback", None)))
        running = self._innermost_cell()
        counts = _cell_numbers(self._shell)
        for name in sorted(counts, key=counts.__getitem__):
            cell = Cell(f"Cell In[{counts[name]}]", "".join(linecache.getlines(name)), time.time())
            if running and running[0][0] == name:
                self._running = [len(self._log)]
            elif last_failure and last_failure[0][0] == name and counts[name] in failed:
                cell = cell._replace(reached=tuple(line for _, line in last_failure))
            elif counts[name] in failed or (last_failure and last_failure[0][0] == name):
                cell = cell._replace(reached=(1,), is_exact=False)
            self._log.append(cell)

    def _start(self, info: Any) -> None:
        text = getattr(info, "transformed_cell", None) or self._shell.transform_cell(info.raw_cell)
        # Some releases of IPython have raised their own count by now, and some have not.
        number = len(self._shell.history_manager.input_hist_raw)
        self._last_shown = getattr(sys, "last_traceback", None)
        self._running.append(len(self._log))
        self._log.append(Cell(f"Cell In[{number}]", text, time.time()))

    def _finish(self, result: Any) -> None:
        import traceback

        if not self._running:
            return
        at, lines = self._running.pop(), []
        if result is not None and not result.success:
            trace = getattr(result.error_in_exec, "__traceback__", None)
            lines = [line for _, line in _module_lines(traceback.walk_tb(trace))] or [1]
        # Before IPython 9, `%%time` shows an error in its text and lets the cell succeed.
        is_exact = bool(lines) or getattr(sys, "last_traceback", None) is self._last_shown
        reached = tuple(lines) if is_exact else (1,)
        self._log[at] = self._log[at]._replace(reached=reached, is_exact=is_exact)
        self.note_files()

    def _innermost_cell(self) -> list[tuple[str, int]]:
        """Return the file name and line of the running cell, and of what it runs in turn."""
        names = _cell_numbers(self._shell)
        for stack in _stacks():
            lines = _module_lines(stack)
            for at in reversed(range(len(lines))):
                if lines[at][0] in names:
                    return lines[at:]
        return []

    def cells(self) -> list[Cell]:
        cells = self._log.copy()
        for at in self._running[-1:]:
            if lines := tuple(line for _, line in self._innermost_cell()):
                cells[at] = cells[at]._replace(reached=lines)
            else:
                reached = cells[at].reached or (1,)
                cells[at] = cells[at]._replace(reached=reached, is_exact=False, is_awaiting=True)
        return cells

    def texts_since(self, count: int) -> list[str]:
        return [cell.text for cell in self._log[count:]]

    def note(self, marked: object) -> None:
        for at in self._running[-1:]:
            self.marked_in[id(marked)] = self._log[at].text
            # While the cell awaits, no frame tells how far it is. It is past this mark by then.
            lines = tuple(line for _, line in self._innermost_cell()[:1])
            self._log[at] = self._log[at]._replace(reached=lines)


class _Marimo(Notebook):
    def __init__(self, namespace: dict[str, Any], context: Any) -> None:
        super().__init__(namespace)
        self._context = context

    @property
    def folder(self) -> str:
        return os.path.dirname(os.path.abspath(self.namespace.get("__file__") or "notebook"))

    def cells(self) -> list[Cell]:
        graph = self._context.graph
        known = dict(graph.cells)
        lines = {id(frame.f_code): line for stack in _stacks() for frame, line in stack}
        order = sys.modules["marimo._runtime.dataflow"].topological_sort(graph, known)
        cells = []
        for key in order:
            cell, reached = known[key], []
            if id(cell.body) in lines:
                # In a script, the code has the line numbers of the file.
                first = min(line for *_, line in cell.body.co_lines() if line)
                node = cell.mod.body[0]
                written = min(n.lineno for n in [node, *getattr(node, "decorator_list", ())])
                reached = [lines[id(cell.body)] - first + written]
            # The editor shows neither an id nor a number, so a cell is known by what it defines.
            label = f"Cell {key} ({', '.join(sorted(cell.defs or cell.temporaries)[:3])})"
            cells.append(Cell(label, cell.code, reached=tuple(reached), private=f"_cell_{key}"))
        return cells

    def note(self, marked: object) -> None:
        if cell := self._context.graph.cells.get(self._context.cell_id):
            if cell.code not in self.marked_in.values():
                self.note_files()
            self.marked_in[id(marked)] = cell.code

    def names_of(self, thing: object) -> list[str]:
        # marimo drops a cell's private names when the cell ends, and their objects live on.
        own = getattr(thing, "__name__", "")
        is_dropped = str(own).startswith("_cell_") and own not in self.namespace
        if is_dropped:
            # `marimo run` has a notebook for each visitor, all with the same private names.
            others = [each for each in NOTEBOOKS.copy().values() if each is not self]
            members = list(map(id, with_members(thing)))
            is_dropped = not any(key in each.marked_in for each in others for key in members)
        return super().names_of(thing) + [own] * is_dropped


NOTEBOOKS: dict[int, Notebook] = {}
"""By the identity of their globals, the newest last."""


def _cell_numbers(shell: Any) -> dict[str, int]:
    """Return the number of each cell that IPython has compiled, by its made-up file name."""
    numbers: dict[str, int] | None = getattr(shell.compile, "_filename_map", None)
    if numbers is not None:
        return numbers
    import linecache  # IPython 7 keeps only the texts.

    names = (n for n in list(linecache.cache) if "ipython-input-" in n or "ipykernel_" in n)
    return {name: number for number, name in enumerate(names, 1)}


def ipython_shell() -> Any:
    """Return the IPython shell that runs this process, or None."""
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()


def discover() -> Iterable[Notebook]:
    """Return the notebooks of this process, and start to follow any that is new."""
    shell = ipython_shell()
    # `ipython script.py` and `embed()` use the globals of a file, which is built as any other.
    if shell and id(shell.user_global_ns) not in NOTEBOOKS:
        is_embedded = hasattr(shell, "dummy_mode")
        is_script = "__file__" in shell.user_global_ns and not _cell_numbers(shell)
        if not (is_embedded or is_script):
            NOTEBOOKS[id(shell.user_global_ns)] = _IPython(shell)
    marimo = sys.modules.get("marimo._runtime.context.types")
    if marimo and marimo.runtime_context_installed():
        _discover_marimo(marimo.get_context())
    return [*NOTEBOOKS.values()][::-1] if NOTEBOOKS else ()


def _discover_marimo(context: Any) -> None:
    if any(isinstance(it, _Marimo) and it._context is context for it in NOTEBOOKS.copy().values()):
        return
    # In a script, only the frame of a cell has the real globals.
    cells = context.graph.cells.values()
    codes = {id(code) for cell in cells for code in (cell.body, cell.last_expr)}
    for frame in (frame for stack in _stacks() for frame, _ in stack if id(frame.f_code) in codes):
        NOTEBOOKS.setdefault(id(frame.f_globals), _Marimo(frame.f_globals, context))


def autoreloader() -> Any:
    """Return the object behind `%autoreload`, or None if that extension is not loaded."""
    if "IPython.extensions.autoreload" not in sys.modules or not (shell := ipython_shell()):
        return None
    return getattr(shell.magics_manager.registry.get("AutoreloadMagics"), "_reloader", None)


def was_autoreloaded(namespace: dict[str, Any]) -> bool:
    """Return whether `%autoreload` has brought a module up to date with its file."""
    reloader, file = autoreloader(), namespace.get("__file__")
    if reloader is None or not (file and os.path.isfile(file)):
        return False
    seen = reloader.modules_mtimes.get(namespace.get("__name__"))
    return bool(seen == os.stat(file).st_mtime != reloader.failed.get(file))


def with_members(thing: object) -> list[object]:
    """Return an object and, for a class, what its body defines."""
    return [thing, *vars(thing).values()] if issubclass(type(thing), type) else [thing]


def globals_of(module: object) -> dict[str, Any]:
    """Return a module's globals without loading it, if it is lazy. Anything else has none."""
    if not issubclass(type(module), type(sys)):
        return {}
    namespace: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return namespace


def own_modules() -> list[dict[str, Any]]:
    """Return the globals of the loaded modules that are not installed."""
    return [
        each
        for name, module in sys.modules.copy().items()
        if (top := name.partition(".")[0]) not in sys.stdlib_module_names and top != "kotto"
        if "-packages" not in str((each := globals_of(module)).get("__file__") or "-packages")
    ]


def module_files(
    modules: Iterable[dict[str, Any]], earlier: dict[str, tuple[object, bytes]]
) -> dict[str, tuple[object, bytes]]:
    """Return each module's spec and bytes: as noted earlier, unless it has been loaded again."""
    files = {}
    for each in modules:
        path, spec = os.path.abspath(str(each.get("__file__"))), each.get("__spec__")
        if path in earlier and earlier[path][0] is spec and not was_autoreloaded(each):
            files[path] = earlier[path]
        elif path.endswith(".py") and os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                files[path] = spec, file.read()
    return files


def _stacks() -> Iterator[list[tuple[FrameType, int]]]:
    """Yield each thread's frames with their lines, the outermost first."""
    import traceback

    for frame in sys._current_frames().values():
        yield [*traceback.walk_stack(frame)][::-1]


def _module_lines(frames: Iterable[tuple[FrameType, int]]) -> list[tuple[str, int]]:
    """Return the file name and line of each frame that runs top-level code."""
    names = ("<module>", "<cell line:")  # The second is from IPython 7 and early 8.
    return [
        (f.f_code.co_filename, line) for f, line in frames if f.f_code.co_name.startswith(names)
    ]
