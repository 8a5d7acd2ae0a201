import pytest

from tests.benchmarks.gateway.governed import governed


@pytest.fixture
def gateway(tmp_path, upstream):
    """With the echo server as `up`."""
    with governed(tmp_path) as gateway:
        gateway.add_server("up", url=upstream.url)
        yield gateway
