import json

import pytest

from governor.machines.endpoint import Endpoint
from tests.support.machines import Simulated


@pytest.fixture
def post(db):
    """A check-in, as far in as its body has been read."""
    endpoint = Endpoint(database=None)
    return lambda credential, sent: json.loads(endpoint.answer(credential, json.dumps(sent)))


@pytest.fixture
def laptop(member, post):
    return Simulated(member, post)
