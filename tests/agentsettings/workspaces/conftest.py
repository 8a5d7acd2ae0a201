import environ
import pytest
from aiosmtpd.controller import Controller

from tests.support.mail import Mailbox
from tests.support.server import free_port
from tests.support.sso import providing, trust


@pytest.fixture(scope="session")
def running_provider():
    with providing() as provider:
        yield provider


@pytest.fixture
def provider(running_provider, settings):
    trust(settings, running_provider.url)
    running_provider.alter.clear()
    return running_provider


@pytest.fixture
def mailbox(settings):
    """What an SMTP server on loopback has received."""
    controller = Controller(
        Mailbox(), hostname="127.0.0.1", port=free_port(), server_hostname="mail"
    )
    settings.EMAIL_URL = f"smtp://127.0.0.1:{controller.port}"
    for name, value in environ.Env.email_url_config(settings.EMAIL_URL).items():
        setattr(settings, name, value)
    controller.start()
    yield controller.handler
    controller.stop()
