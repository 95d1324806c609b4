"""The loop that one writes on the openai SDK, with the tool definitions ready in a file."""

import json
import sys
from pathlib import Path

from ledger import Entry, Ledger
from openai import OpenAI

client, ledger = OpenAI(base_url=sys.argv[1], api_key="none"), Ledger()
tools = json.loads(Path("tools.json").read_bytes())
messages = [{"role": "system", "content": Ledger.__doc__}, {"role": "user", "content": "Begin."}]
while True:
    reply = client.chat.completions.create(model="bench", messages=messages, tools=tools)
    message = reply.choices[0].message
    if not message.tool_calls:
        break
    messages.append(message.model_dump(exclude_none=True))
    for call in message.tool_calls:
        arguments = json.loads(call.function.arguments)
        if "entry" in arguments:
            arguments["entry"] = Entry(**arguments["entry"])
        result = getattr(ledger, call.function.name)(**arguments)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
print(message.content)
