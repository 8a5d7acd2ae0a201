"""Every form that edits something, opened in several tabs at once."""

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from agentsettings.web.edits import merged
from capabilities.memories.services import memory_create
from capabilities.scripts.services import script_create
from capabilities.scripts.views import ScriptForm
from capabilities.skills.services import skill_create, skill_update
from tests.routes.table import PAGES, Subjects
from tests.support.pages import Pages, filled_in, html, text
from tests.support.races import race

SETTINGS = "w/{workspace}/settings"
PROFILE = SETTINGS + "/profiles/{profile_id}"
GOLDEN = SETTINGS + "/profiles/{audited_id}"
FORM = "main form[method=post]"
WORDS = ("Theirs", "Mine")
LIMITS = (
    '{\r\n  "pre_flight_checks": [],\r\n  "post_flight_checks": [],\r\n  "retry_policy": %s\r\n}'
)

# A control, two values for it, and a change to another control if the form has one.
EDITS = {
    SETTINGS + "/general": ("audit_retention_days", ("30", "90"), {"name": "Acme Ltd"}),
    SETTINGS + "/members/{user_id}/role": ("role", ("admin", "owner"), {}),
    SETTINGS + "/teams/{team.pk}/edit": ("name", WORDS, {"group": "ours"}),
    SETTINGS + "/projects/{project}/edit": ("description", WORDS, {"trusted": "on"}),
    SETTINGS + "/agents/mcps/{mcp}/edit": ("label", WORDS, {"description": "Ours"}),
    SETTINGS + "/agents/mcps/{oauth_server}/who-signs-in": ("sign_in", ("workspace", "none"), {}),
    SETTINGS + "/agents/memory/{memory.pk}": ("content", WORDS, {"kind": "episodic"}),
    SETTINGS + "/agents/models/{agent}/{model_id}": ("label", WORDS, {"retired": "on"}),
    SETTINGS + "/agents/prompts/{preset_id}": ("text", WORDS, {}),
    SETTINGS + "/agents/rules/{rule_name}/edit": ("reason", WORDS, {"unless_hosts": "a.example"}),
    SETTINGS + "/agents/scripts/{script_name}/edit": ("body", WORDS, {"tier": "deploy"}),
    SETTINGS + "/agents/skills/{skill_name}/edit": ("label", WORDS, {"agent_targets": "codex"}),
    SETTINGS + "/agents/profiles": ("persona", WORDS, {"description": "Ours"}),
    SETTINGS + "/agents/profiles/mine/{personal_profile.pk}": ("prompt", WORDS, {"theme": "nord"}),
    PROFILE: ("persona", WORDS, {"description": "Ours"}),
    PROFILE + "/prompt": ("instructions", WORDS, {"custom_base_prompt": "Ours"}),
    PROFILE + "/raw": (
        "runbook",
        [LIMITS % f'{{\r\n    "note": "{word}"\r\n  }}' for word in WORDS],
        {},
    ),
    PROFILE + "/overlays/personal": ("instructions", WORDS, {"reasoning_effort": "low"}),
    PROFILE + "/overlays/projects/{project}": ("instructions", WORDS, {"reasoning_effort": "low"}),
    GOLDEN + "/cases/{case}/edit": ("prompt", WORDS, {"answer_contains": "4"}),
    GOLDEN + "/audits/schedule": ("cron", ("0 6 * * *", "0 7 * * *"), {}),
    "w/{workspace}/automations/{automation}/edit": ("prompt", WORDS, {"agent": "codex"}),
    "w/{workspace}/backlog/{item_id}/edit": ("title", WORDS, {"readiness": "needs_info"}),
    "w/{workspace}/caps/{cap_id}/edit": ("monthly_usd", ("250", "12.5"), {}),
    "w/{workspace}/workflows/{workflow}/edit": ("description", WORDS, {"step_prompt": "Ours"}),
    "w/{workspace}/schedules/{schedule}/edit": ("prompt", WORDS, {"cron": "0 6 * * *"}),
}
# It opens with an old version's values, so a fresh tab does not show what was saved.
RESTORE = PROFILE + "/versions/{number}/restore"
# Its one control holds every setting, and merges by key. `test_json_view.py` has the two tabs.
WHOLE = PROFILE + "/json"
# It takes an upload, and is refused if the file has changed since the tab was opened.
REPLACE_FILE = SETTINGS + "/agents/skills/{skill_name}/replace/{skill_file}"
# Its one control has two values, so two people cannot change it in different ways.
CONNECT = SETTINGS + "/agents/mcps/{mcp}/connect"
# They show nothing saved, so they can undo nothing. Nor can the routes that end in /new.
START_BLANK = {
    SETTINGS + "/agents/import",
    SETTINGS + "/agents/mcps",
    SETTINGS + "/agents/mcps/{mcp}/configure",
    SETTINGS + "/agents/rules",
    SETTINGS + "/agents/skills/{skill_name}/add-file",
    SETTINGS + "/audit/stream",
    SETTINGS + "/general/delete",
    SETTINGS + "/general/deploy-secret",
    SETTINGS + "/general/pause",
    SETTINGS + "/proposals/{proposal_id}/try",
    SETTINGS + "/secrets/{secret_name}/replace",
    SETTINGS + "/slack/secret",
    GOLDEN + "/cases/import",
    PROFILE + "/connect",
    "accounts/password/change/",
    "accounts/second-factor/",
    "w/{workspace}/backlog/{item_id}/dispatch",
    "w/{workspace}/connections/{personal_server}/allow",
    "w/{workspace}/inbox/{decision_id}",
    "w/{workspace}/runs/{audited_run}/case",
    "w/{workspace}/terminal",
    "w/{workspace}/workflows/{workflow}/start",
}


def shown(response):
    form = html(response).select_one(FORM)
    hidden = {control["name"] for control in form.select("[type=hidden]")}
    return {name: values[0] for name, values in filled_in(form).items() if name not in hidden}


def save(pages, tab, **typed):
    reply = pages.submit(tab, FORM, **typed)
    if reply.status_code == 409 and "widens access" in text(reply, "h1"):
        return pages.submit(reply, FORM)
    return reply


@pytest.fixture
def open_tab(route, owner, pages):
    subjects = Subjects(owner, owner)
    path = f"/{route.format_map(subjects)}"
    if route.endswith("/agents/profiles"):
        path += f"?selected={subjects.profile_id}"
    return lambda: pages.client.get(path)


def test_every_form_has_a_row(owner, pages):
    with_controls = set()
    for route, methods in PAGES.items():
        if {"GET", "POST"} <= methods.keys() and not route.endswith("/new"):
            with transaction.atomic():
                page = html(pages.client.get(f"/{route.format_map(Subjects(owner, owner))}"))
                if page.select(f"{FORM} :is(input:not([type=hidden]), select, textarea)"):
                    with_controls.add(route)
                transaction.set_rollback(True)
    assert with_controls == {*EDITS, RESTORE, WHOLE, REPLACE_FILE, CONNECT, *START_BLANK}


@pytest.mark.parametrize("route", EDITS)
def test_a_save_changes_only_what_its_person_changed(route, open_tab, pages):
    control, (value, _), another = EDITS[route]
    tab = open_tab()
    for typed in (another, {control: value}, {}):
        assert save(pages, tab, **typed).status_code == 302
    assert shown(open_tab()) == shown(tab) | another | {control: value}


@pytest.mark.parametrize("route", EDITS)
def test_changing_the_same_thing_shows_a_diff_and_keeps_what_was_typed(route, open_tab, pages):
    control, (theirs, mine), another = EDITS[route]
    tab = open_tab()
    assert save(pages, tab, **another, **{control: theirs}).status_code == 302

    conflict = save(pages, tab, **{control: mine})
    assert conflict.status_code == 409
    assert "" != text(conflict, ".diff del") != text(conflict, ".diff ins") != ""
    assert shown(conflict) == shown(tab) | another | {control: mine}
    assert shown(open_tab())[control] == theirs

    assert save(pages, conflict).status_code == 302
    assert shown(open_tab()) == shown(conflict)


def test_making_the_same_change_is_no_conflict(pages):
    tab = pages.get("general")
    assert [save(pages, tab, name="Acme Ltd").status_code for _ in "ab"] == [302, 302]


def test_a_mistake_in_between_still_keeps_their_change(pages, workspace):
    tab = pages.get("general")
    save(pages, tab, audit_retention_days="30")
    mistaken = save(pages, tab, name="")
    assert mistaken.status_code == 422
    save(pages, mistaken, name="Acme Ltd")
    workspace.refresh_from_db()
    assert (workspace.name, workspace.audit_retention_days) == ("Acme Ltd", 30)


def test_what_a_browser_does_to_a_value_is_no_edit(owner, pages):
    script = script_create(owner, name="greet", body="echo 1\necho 2\n", description="One\ntwo")
    save(pages, pages.get("script_edit", "greet"), description="Onetwo", timeout_seconds="5")
    script.refresh_from_db()
    assert (script.description, script.timeout_seconds) == ("One\ntwo", 5)

    skill = skill_create(owner, name="notes", agent_targets=["qwen", "claude"])
    tab = pages.get("skill", "notes")
    skill_update(owner, "notes", agent_targets=["codex"])
    save(pages, tab, agent_targets=["qwen", "claude"])
    skill.refresh_from_db()
    assert skill.agent_targets == ["codex"]


def test_of_saves_that_race_one_wins_and_the_rest_are_told(owner, transactional_db):
    people = [Pages(owner) for _ in range(4)]
    tab = people[0].get("general")
    replies = race(*(lambda pages=each: save(pages, tab, name=str(id(pages))) for each in people))
    assert sorted(reply.status_code for reply in replies) == [302, 409, 409, 409]


def test_a_view_cannot_merge_without_taking_its_turn(rf):
    request = rf.post("/", {"name": "greet"})
    with pytest.raises(ImproperlyConfigured, match="edits=True"):
        merged(request, ScriptForm(request.POST))


@pytest.mark.parametrize("scope", ["workspace", "personal"])
def test_a_project_memory_changes_scope_at_the_first_try(owner, pages, scope):
    memory = memory_create(owner, name="day", content="Tuesday", scope="project", project="default")
    assert save(pages, pages.get("memory_edit", memory.pk), scope=scope).status_code == 302
    memory.refresh_from_db()
    assert (memory.scope, memory.project) == (scope, None)
