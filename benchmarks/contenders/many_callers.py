"""One contender of throughput.py: LIBRARY TASK URL CALLERS EACH. Prints its figures as JSON."""

import asyncio
import json
import resource
import sys
import time

from ledger import Ledger, methods

library, task, url = sys.argv[1:4]
callers, each = map(int, sys.argv[4:])


def with_kotto():
    import kotto

    config = kotto.Config(model="compatible:bench", base_url=url, concurrency=callers)
    using = [config, Ledger()] if task == "tool" else [config]
    return lambda: kotto.agen(int, "Post seven cents.", using=using)


def with_pydantic_ai():
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("bench", provider=OpenAIProvider(base_url=url, api_key="none"))
    ledger = {"instructions": Ledger.__doc__, "tools": methods()} if task == "tool" else {}
    agent = Agent(model, output_type=int, **ledger)

    async def generate():
        return (await agent.run("Post seven cents.")).output

    return generate


async def main():
    generate = with_kotto() if library == "kotto" else with_pydantic_ai()

    async def caller(count):
        for _ in range(count):
            assert await generate() == 7

    await caller(1)  # Imports are not counted.
    wall, cpu = time.perf_counter(), time.process_time()
    await asyncio.gather(*(caller(each) for _ in range(callers)))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures = {"rate": callers * each / wall, "cpu_ms": 1000 * cpu / (callers * each)}
    print(
        json.dumps(figures | {"megabytes": peak / (2**20 if sys.platform == "darwin" else 2**10)})
    )


asyncio.run(main())
