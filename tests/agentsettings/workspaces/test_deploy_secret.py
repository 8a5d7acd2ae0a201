import pytest
from django.core.exceptions import ValidationError

from agentsettings.workspaces.models import AuditEvent, User
from agentsettings.workspaces.services.workspaces import (
    MAX_WRONG_GUESSES,
    deploy_secret_set,
    require_deploy_secret,
)

SECRET = "open sesame"


def logged():
    events = AuditEvent.objects.filter(action__startswith="deploy_secret.").order_by("id")
    return [event.action.removeprefix("deploy_secret.") for event in events]


def test_an_owner_sets_replaces_and_clears_it(pages, admin):
    for secret in ("the first one", SECRET):
        pages.post("deploy_secret_set", secret=secret, repeated=secret)
        require_deploy_secret(admin, secret)
    with pytest.raises(ValidationError, match="not the deploy secret"):
        require_deploy_secret(admin, "the first one")
    pages.post("deploy_secret_clear")
    with pytest.raises(ValidationError, match="no deploy secret"):
        require_deploy_secret(admin, SECRET)
    assert logged() == ["set", "set", "mistyped", "cleared"]


@pytest.mark.parametrize(("secret", "repeated"), [("sesame", "sesame"), (SECRET, "open sesam")])
def test_a_short_or_mistyped_secret_is_refused(pages, secret, repeated):
    response = pages.post("deploy_secret_set", secret=secret, repeated=repeated)
    assert response.status_code == 422
    assert secret not in response.text
    assert logged() == []


def test_only_wrong_guesses_count_and_only_against_the_guesser(owner, admin):
    deploy_secret_set(owner, SECRET)
    for _ in range(MAX_WRONG_GUESSES):
        require_deploy_secret(admin, SECRET)
        with pytest.raises(ValidationError, match="not the deploy secret"):
            require_deploy_secret(admin, "a guess")
    with pytest.raises(ValidationError, match="Too many"):
        require_deploy_secret(admin, SECRET)
    require_deploy_secret(owner, SECRET)
    assert logged().count("mistyped") == MAX_WRONG_GUESSES


def test_neither_it_nor_its_hash_is_shown(owner, workspace, pages, api):
    deploy_secret_set(owner, SECRET)
    workspace.refresh_from_db()
    User.objects.update(is_staff=True, is_superuser=True)
    for response in (
        pages.get("general"),
        pages.get("deploy_secret_set"),
        pages.client.get(f"/admin/workspaces/workspace/{workspace.pk}/change/"),
        api.get("/workspace"),
        api.get("/audit"),
    ):
        assert response.status_code == 200
        assert SECRET not in response.text
        assert workspace.deploy_secret not in response.text
    assert api.patch("/workspace", {"deploy_secret": "through the API"}).status_code == 422
