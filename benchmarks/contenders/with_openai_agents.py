import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from ledger import Ledger, methods
from openai import AsyncOpenAI

set_tracing_disabled(True)
model = OpenAIChatCompletionsModel("bench", AsyncOpenAI(base_url=sys.argv[1], api_key="none"))
tools = [function_tool(method) for method in methods()]
agent = Agent("ledger", instructions=Ledger.__doc__, tools=tools, model=model)
print(Runner.run_sync(agent, "Begin.", max_turns=10_000).final_output)
