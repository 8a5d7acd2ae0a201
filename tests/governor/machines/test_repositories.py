import pytest

from governor.protocol.repositories import repository_key, without_credentials

PASSWORD = "hunter" + "2"


@pytest.mark.parametrize(
    "remote",
    [
        "https://git.example/acme/app",
        "HTTPS://Git.Example:443/Acme/App.git/",
        f"https://me:{PASSWORD}@git.example/acme/app.git",
        f"https://me:a@{PASSWORD}@git.example/acme/app.git?token={PASSWORD}",
        f"https://{PASSWORD}@git.example/acme/app",
        "ssh://git@git.example:2222/acme/app.git",
        "git+ssh://git.example./acme//app",
        "git@git.example:acme/app.git\n",
        "git.example:/acme/app",
        f"me:{PASSWORD}@git.example:acme/app",
    ],
)
def test_every_spelling_has_one_key_and_loses_its_password(remote):
    assert PASSWORD not in without_credentials(remote)
    assert repository_key(without_credentials(remote)) == "git.example/acme/app"
    assert repository_key(remote) == "git.example/acme/app"


@pytest.mark.parametrize(
    ("remote", "key"),
    [
        ("", ""),
        ("https://git.example/acme/app-2", "git.example/acme/app-2"),
        ("https://rival.example/git.example/a@b", "rival.example/git.example/a@b"),
        ("ssh://git@[::1]:22/app", "[::1]/app"),
        ("git@[::1]:app", "[::1]/app"),
        ("file:///srv/app.git", "/srv/app"),
        ("/srv/app/.git", "/srv/app"),
        ("C:\\code\\app", "/c:/code/app"),
    ],
)
def test_other_repositories_have_other_keys(remote, key):
    assert repository_key(remote) == key
