import pytest

from agentsettings.common.errors import Conflict, Forbidden, NotFound
from agentsettings.workspaces.services.members import holders, host_trust_set, member_remove
from tests.support.pages import text


def test_trust_is_passed_on_and_taken_back(owner, admin, pages):
    pages.post("member_trust", admin.user.pk, trusted="")
    assert text(pages.get("members"), ".badge").count("Host trust") == 2
    host_trust_set(admin, owner.user.pk, trusted=False)
    assert list(holders()) == [admin.user]
    actions = [event.action for event in owner.workspace.audit_events.all()[:2]]
    assert actions == ["host_trust.revoked", "host_trust.granted"]
    with pytest.raises(Forbidden, match="host trust"):
        host_trust_set(owner, owner.user.pk, trusted=True)


def test_the_last_holder_keeps_it(owner, pages):
    assert text(pages.get("member_trust", owner.user.pk), "button[disabled]") == "Take it back"
    with pytest.raises(Conflict):
        host_trust_set(owner, owner.user.pk, trusted=False)
    assert list(holders()) == [owner.user]


def test_it_can_be_taken_from_someone_who_has_left_but_not_given_to_them(owner, admin, pages):
    host_trust_set(owner, admin.user.pk, trusted=True)
    member_remove(owner, admin.user.pk, keep_trust=True)
    assert admin.user.email in text(pages.get("members"), "section.panel")
    pages.post("member_trust", admin.user.pk)
    assert list(holders()) == [owner.user]
    with pytest.raises(NotFound):
        host_trust_set(owner, admin.user.pk, trusted=True)
