import pytest
from click.testing import CliRunner

from agentsettings import cli
from agentsettings.common import vault
from agentsettings.server import host
from capabilities.models import Secret
from capabilities.secrets import rotation
from capabilities.secrets.services import secret_put

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def secret(owner, settings, monkeypatch):
    monkeypatch.setattr(host, "migrate_in_a_child", lambda: None)  # The test run has done it.
    settings.ENCRYPTION_KEY, settings.ENCRYPTION_KEY_FILE = "old", None
    secret_put(owner, "KEY", "made-up")


@pytest.fixture
def key_file(settings, tmp_path):
    settings.ENCRYPTION_KEY_FILE = tmp_path / "encryption.key"
    settings.ENCRYPTION_KEY_FILE.write_text("old")
    return settings.ENCRYPTION_KEY_FILE


def rotate():
    return CliRunner().invoke(cli.main, ["rotate-key"])


def stored():
    return vault.decrypt(Secret.objects.get(name="KEY").ciphertext)


def test_the_generated_key_is_replaced_without_a_restart(key_file):
    assert "under the new key: 1." in rotate().output
    [key] = vault.keys()
    assert key != "old"
    assert stored() == "made-up"
    assert key_file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("commits", [False, True])
def test_an_interrupted_rotation_loses_nothing(key_file, monkeypatch, commits):
    def interrupted(reencrypt=rotation.reencrypt):
        if commits:
            reencrypt()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(rotation, "reencrypt", interrupted)
        assert rotate().exit_code == 1
    assert stored() == "made-up"
    assert rotate().exit_code == 0
    assert (len(vault.keys()), stored()) == (1, "made-up")


def test_keys_from_the_environment_rotate_in_steps(settings):
    assert "NEW,OLD" in rotate().output
    settings.ENCRYPTION_KEY = "new, old"
    assert rotate().exit_code == 0
    settings.ENCRYPTION_KEY = "new"
    assert stored() == "made-up"


def test_a_secret_that_no_key_opens_is_named_and_nothing_moves(owner, settings):
    settings.ENCRYPTION_KEY = "lost"
    secret_put(owner, "STRAY", "made-up")
    settings.ENCRYPTION_KEY = "new,old"
    result = rotate()
    assert (result.exit_code, "STRAY in Acme" in result.output) == (1, True)
    settings.ENCRYPTION_KEY = "old"
    assert stored() == "made-up"
