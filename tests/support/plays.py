"""A step for `Server` that answers concurrent conversations, each from a script of its own."""

from support.servers import calls


def plays(scripts):
    """Take the script whose key is in a user's message. When it runs out, call `exit`."""

    def step(request):
        messages = request.body["messages"]
        said = " ".join(each["content"] for each in messages if each["role"] == "user")
        script = next((turns for key, turns in scripts.items() if key in said), [])
        turn = sum(each["role"] == "assistant" for each in messages)
        return script[turn] if turn < len(script) else calls("exit")

    return step
