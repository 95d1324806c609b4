import sys

from ledger import Ledger, methods
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

model = OpenAIChatModel("bench", provider=OpenAIProvider(base_url=sys.argv[1], api_key="none"))
agent = Agent(model, instructions=Ledger.__doc__, tools=methods())
print(agent.run_sync("Begin.", usage_limits=UsageLimits(request_limit=None)).output)
