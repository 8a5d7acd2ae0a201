import pytest

from tests.support.deployment import deployment
from tests.support.tools import PATH


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with deployment(tmp_path_factory.mktemp("deployment"), PATH=PATH) as deployed:
        yield deployed
