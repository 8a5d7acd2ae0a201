from dataclasses import replace

import pytest
from django.db import transaction

from agentsettings.common.errors import Forbidden
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_delete,
    provision_all,
)
from governor.gateway.builtins.work import create_task
from governor.gateway.sessions import Sessions
from profiles.access.changes import noticing
from profiles.access.resolution import resolve_access
from profiles.policy.starter import STARTER_RULES
from profiles.rules import services
from profiles.rules.services import rule_create, rule_delete, rule_update
from profiles.selectors import get_profile
from profiles.services.editing import profile_customise, profile_duplicate, profile_update
from profiles.services.lifecycle import profile_delete, profile_promote
from tests.support.cast import launch, make_profile

NO_RM = {"name": "no-rm", "effect": "deny", "tools": ["native.shell"], "when": {"commands": ["rm"]}}
STARTERS = {rule.name for rule in STARTER_RULES}


def binding(owner, profile=None, project=None):
    return {
        rule.name for rule in resolve_access(owner.workspace, profile, project).rules
    } - STARTERS


def history(workspace):
    events = workspace.audit_events.filter(action__startswith="rule.").order_by("id")
    return [(event.action, event.detail) for event in events]


def test_the_audit_log_holds_every_whole_version(api, workspace):
    first = api.post("/rules", NO_RM).json()
    second = api.patch("/rules/no-rm", {"name": "ask-rm", "effect": "ask"}).json()
    assert second == first | {"name": "ask-rm", "effect": "ask"} == api.get("/rules/ask-rm").json()
    api.patch("/rules/ask-rm", second)
    assert api.delete("/rules/ask-rm").status_code == 204
    assert history(workspace) == [
        ("rule.created", {"after": first}),
        ("rule.updated", {"before": first, "after": second}),
        ("rule.deleted", {"before": second}),
    ]


def test_a_bad_rule_is_refused_by_field_and_never_falls_back_to_the_workspace(api, owner, outsider):
    make_profile(outsider, "Theirs")
    for field, value in [
        ("name", "No rm"),
        ("name", "replay"),
        ("name", "dotenv-files"),
        ("tools", []),
        ("when", {"command": ["rm"]}),
        ("unless", {"hosts": ["https://acme.example/"]}),
        ("profile", "theirs"),
        ("project", "nowhere"),
        ("profil", "coder"),
    ]:
        reply = api.post("/rules", NO_RM | {field: value})
        assert (reply.status_code, list(reply.json()["errors"])) == (422, [field])
    assert binding(owner) == set()


def test_a_workspace_holds_only_so_many(api, monkeypatch):
    monkeypatch.setattr(services, "MOST_RULES", len(STARTERS))
    assert api.post("/rules", NO_RM).status_code == 409


def test_a_rule_binds_only_its_own_profile_and_project(owner, profile, outsider):
    shop = project_create(owner, name="shop")
    for name, scope in {
        "all": {},
        "helper": {"profile": "helper"},
        "shop": {"project": "shop"},
        "both": {"profile": "helper", "project": "shop"},
    }.items():
        rule_create(owner, NO_RM | {"name": name} | scope)
    assert binding(owner) == {"all"}
    assert binding(owner, profile) == {"all", "helper"}
    assert binding(owner, get_profile(owner, slug="coder"), shop) == {"all", "shop"}
    assert binding(owner, profile, shop) == {"all", "helper", "shop", "both"}
    assert binding(outsider) == set()


def test_rules_are_compiled_once_and_never_outlive_a_rollback(owner, django_assert_num_queries):
    rule_create(owner, NO_RM)
    compiled = resolve_access(owner.workspace, None).rules
    with django_assert_num_queries(1):
        assert resolve_access(owner.workspace, None).rules is compiled
    with transaction.atomic():
        rule_update(owner, "no-rm", {"name": "undone"})
        assert binding(owner) == {"undone"}
        transaction.set_rollback(True)
    rule_update(owner, "no-rm", {"name": "kept"})
    assert binding(owner) == {"kept"}


def test_rules_follow_a_rename_and_a_copy_and_end_with_their_owner(owner, profile):
    project_create(owner, name="shop")
    rule_create(owner, NO_RM | {"profile": "helper"})
    rule_create(owner, NO_RM | {"name": "in-shop", "project": "shop"})
    profile = profile_update(owner, profile, {"slug": "aide"})
    copy = profile_duplicate(owner, profile)
    assert binding(owner, profile) == {"no-rm"}
    assert binding(owner, make_profile(owner, "Helper")) == set()

    profile_delete(owner, profile)
    project_delete(owner, "shop")
    assert (binding(owner), binding(owner, copy)) == (set(), {"helper-copy-no-rm"})
    deleted = [detail["before"] for action, detail in history(owner.workspace)[-2:]]
    assert [(rule["profile"], rule["project"]) for rule in deleted] == [
        ("aide", None),
        (None, "shop"),
    ]


def test_a_built_in_keeps_its_restrictions_however_it_is_replaced(owner):
    rule_create(owner, NO_RM | {"profile": "coder"})
    profile_delete(owner, profile_customise(owner, get_profile(owner, slug="coder")))
    own = profile_customise(owner, get_profile(owner, slug="coder"))
    assert binding(owner, own) == {"no-rm"}
    rule_create(owner, NO_RM | {"name": "waiver", "effect": "allow", "profile": "coder"})
    renamed = profile_update(owner, own, {"slug": "ours"})
    assert binding(owner, renamed) == {"no-rm", "waiver"}
    assert binding(owner, get_profile(owner, slug="coder")) == {"coder-no-rm"}


def test_an_older_workspace_gets_the_starter_rules(workspace):
    workspace.rules.all().delete()
    Workspace.objects.update(starter_rules_given=[])
    provision_all()
    assert set(resolve_access(workspace, None).rules) == set(STARTER_RULES)


def test_an_upgrade_leaves_alone_the_starters_that_an_admin_changed(owner, workspace, monkeypatch):
    deleted, edited, untouched = STARTER_RULES[:3]
    rule_delete(owner, deleted.name)
    rule_update(owner, edited.name, {"mode": "watch"})
    better = [replace(rule, reason="Better.") for rule in (deleted, edited, untouched)]
    monkeypatch.setattr(services, "STARTER_RULES", [*better, replace(better[0], name="new")])
    provision_all()
    provision_all()
    improved = workspace.rules.filter(reason="Better.")
    assert {rule.name for rule in improved} == {untouched.name, "new"}
    assert not workspace.rules.filter(name=deleted.name).exists()
    assert [action for action, _ in history(workspace)[2:]] == ["rule.updated", "rule.created"]


@pytest.mark.parametrize(
    ("change", "who"),
    [
        ({"mode": "watch"}, ["Runs in this workspace"]),
        ({"effect": "ask"}, ["Runs in this workspace"]),
        ({"profile": "helper"}, ["Runs in this workspace"]),
        ({"when": {"commands": ["rm", "mv"]}, "name": "renamed", "reason": "Why."}, []),
    ],
)
def test_loosening_a_rule_widens_access(owner, profile, change, who):
    rule_create(owner, NO_RM)
    with noticing(owner) as widening:
        rule_update(owner, "no-rm", change)
    assert [name for names, _ in widening.groups for name in names] == who


def test_what_widens_around_a_profiles_rules(owner):
    strict, lax = (make_profile(owner, name, native_tools=["shell"]) for name in ("Strict", "Lax"))
    rule_create(owner, NO_RM | {"profile": "strict"})
    profile_promote(owner, strict)

    def gained_by(change, *arguments):
        with noticing(owner) as widening:
            change(owner, *arguments)
        return widening.groups

    waiver = NO_RM | {"name": "waiver", "effect": "allow", "profile": "lax"}
    assert gained_by(profile_promote, lax) == [
        (["Runs that name no profile"], ["calls that the rule no-rm refuses"])
    ]
    assert gained_by(rule_create, waiver)[0][0] == ["Lax (the workspace default)"]
    assert gained_by(profile_duplicate, lax) == gained_by(profile_delete, strict) == []


def test_a_run_cannot_shed_a_rule_by_starting_a_task(owner):
    values = {"native_tools": ["shell"], "capability_allowlist": ["task.create"]}
    strict, _ = (make_profile(owner, name, **values) for name in ("Strict", "Lax"))
    project_create(owner, name="shop")
    rule_create(owner, NO_RM | {"profile": "strict", "project": "default"})
    session = Sessions().for_token(launch(owner, strict).token)
    for elsewhere in ({"profile": "lax"}, {"project": "shop"}):
        with pytest.raises(Forbidden, match="the rule no-rm"):
            create_task(session, "Clean up.", **elsewhere)
    assert create_task(session, "Clean up.")["profile"] == "strict"
