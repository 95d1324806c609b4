"""Reading what a scripted model was asked."""


def texts(request):
    return [message.text for message in request.messages]


def whole(request):
    return "\n".join([request.system, *texts(request)])


def last(model):
    """The last thing that the model was told."""
    return model.requests[-1].messages[-1].text


def tool_names(request):
    return [tool.name for tool in request.tools]
