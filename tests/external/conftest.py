import pytest

from tests.support.agents import Developer
from tests.support.deployment import deployment
from tests.support.models import MockModel
from tests.support.tools import PATH


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with deployment(tmp_path_factory.mktemp("deployment"), PATH=PATH) as deployed:
        yield deployed


@pytest.fixture
def model():
    with MockModel() as model:
        yield model


@pytest.fixture
def developer(deployed, model, tmp_path):
    return Developer(deployed, model, tmp_path)
