from random import Random

import pytest

from governor.learning import selection


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr(selection, "random", Random(0))
