import json

import pytest

from governor.machines.check_ins import CheckIns
from tests.support.machines import Simulated


@pytest.fixture
def post(db):
    """A check-in, as far in as its body has been read."""
    check_ins = CheckIns()
    return lambda credential, sent: json.loads(check_ins.answer(credential, json.dumps(sent)))


@pytest.fixture
def laptop(member, post):
    return Simulated(member, post)
