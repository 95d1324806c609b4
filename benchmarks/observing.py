"""The CPU time that a step gains from spans, and from reading its cost.

The model is a script under a priced name, so that nothing but kotto's own work is counted.
"""

import time
from statistics import median

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

import kotto
from kotto.testing import Script, call

STEPS, ROUNDS = 50, 21


class Priced(Script):
    name = "openai:gpt-4o"


class Counter:
    @kotto.use
    def add(self, n: int) -> int:
        return n + 1


def step_microseconds(*using):
    def once():
        model = Priced(*(call("add", n=n) for n in range(STEPS - 1)), call("exit"))
        began = time.process_time()
        kotto.run(Counter(), using=[kotto.Config(model=model), *using])
        return (time.process_time() - began) / STEPS * 1e6

    return round(median(once() for _ in range(ROUNDS)))


if __name__ == "__main__":
    print("no tracer:", step_microseconds(), "µs a step")
    print("cost read:", step_microseconds(kotto.cost_budget(1000)), "µs a step")
    trace.set_tracer_provider(TracerProvider())
    print("spans, with their cost:", step_microseconds(), "µs a step")
