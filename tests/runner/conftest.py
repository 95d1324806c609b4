import asyncio
from contextlib import ExitStack

import pytest

import kotto
from kotto.testing import Script


@pytest.fixture
def script():
    """`script(*replies)` makes a Script the model for the rest of the test."""
    with ExitStack() as stack:

        def start(*replies, **settings):
            model = Script(*replies)
            stack.enter_context(kotto.configure(model=model, **settings))
            return model

        yield start


class Calls:
    """Calls a method by its sync name, or awaits its async twin."""

    def __init__(self, asynchronous):
        self.asynchronous = asynchronous

    def __call__(self, owner, name, /, *args, **kwargs):
        if not self.asynchronous:
            result = getattr(owner, name)(*args, **kwargs)
            return list(result) if name == "stream" else result

        async def main():
            result = getattr(owner, f"a{name}")(*args, **kwargs)
            return [piece async for piece in result] if name == "stream" else await result

        return asyncio.run(main())


@pytest.fixture(params=["sync", "async"])
def do(request):
    """Runs a test under both kinds of entry point: `do(kotto, "gen", str, "Hi")`."""
    return Calls(request.param == "async")
