import pytest

import kotto
from kotto.testing import Script


@pytest.fixture
def scripted():
    """`scripted(*replies, **settings)` gives a Script and the Config that has it as its model."""

    def make(*replies, **settings):
        model = Script(*replies)
        return model, kotto.Config(model=model, **settings)

    return make
