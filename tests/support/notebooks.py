"""What the cells of the notebook tests import."""

import kotto
from kotto.testing import Script, call


def read(*using):
    """Return all that a model reads of what is enabled."""
    model = Script("Done.")
    kotto.gen(str, "Go.", using=[*using, kotto.Config(model=model)])
    return shown(model)


async def aread(*using):
    model = Script("Done.")
    await kotto.agen(str, "Go.", using=[*using, kotto.Config(model=model)])
    return shown(model)


def shown(model):
    request = model.requests[0]
    return repr((request.system, request.tools, [each.text for each in request.messages]))


def called(thing, name, /, **arguments):
    """Return what a model is told after it has made one call."""
    model = Script(call(name, **arguments), "Done.")
    kotto.gen(str, "Go.", using=[thing, kotto.Config(model=model)])
    return model.requests[1].messages[-1].text


def generated(kind, value):
    return kotto.gen(kind, "Go.", using=[kotto.Config(model=Script(value))])


def refusal(function, *arguments):
    try:
        function(*arguments)
    except kotto.KottoError as error:
        return str(error)
    raise AssertionError("It was not refused.")
