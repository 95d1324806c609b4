"""Which task or thread some code runs in, and which others exist."""

import asyncio
import gc
import sys
import threading
from collections.abc import Container, Iterator
from contextvars import Context
from typing import Any, TypeAlias

Task: TypeAlias = asyncio.Task[Any] | threading.Thread


def current_task() -> Task:
    """Return the running asyncio task, or else the running thread."""
    try:
        return asyncio.current_task() or threading.current_thread()
    except RuntimeError:
        return threading.current_thread()


def live_tasks() -> set[Task]:
    """Return all threads, and the unfinished tasks of this thread's event loop."""
    on_loop = isinstance(current_task(), asyncio.Task)
    return {*threading.enumerate(), *(asyncio.all_tasks() if on_loop else ())}


def busy_beside(thread: threading.Thread, earlier: Container[threading.Thread]) -> Iterator[Task]:
    """Yield the threads that are new or of this one's pool, except idle workers and kotto's own."""
    frames, pool = sys._current_frames(), thread.name.rpartition("_")[0]
    for each in threading.enumerate():
        top = frames.get(each.ident or 0)
        is_idle = each.name.startswith("kotto") or (top and top.f_code.co_name == "_worker")
        if not is_idle and (each not in earlier or (pool and each.name.startswith(f"{pool}_"))):
            yield each


def context_of(task: asyncio.Task[Any]) -> Context:
    """Return the context that a task runs in."""
    if get_context := getattr(task, "get_context", None):
        context: Context = get_context()
        return context
    # Python 3.11 has no `get_context`, but its garbage collector knows the same reference.
    return next((each for each in gc.get_referents(task) if isinstance(each, Context)), Context())
