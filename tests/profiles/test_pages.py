import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image

from profiles.models import SETTINGS, Profile
from profiles.selectors import chosen_people_ids
from profiles.services.editing import profile_update
from tests.support.cast import make_profile
from tests.support.images import picture
from tests.support.pages import Pages, filled_in, html, text

EVERYTHING = {
    "persona": "\n  Be brief.\nBe kind. ", "instructions": "Line one\n\nLine two\n",
    "model_policy": "fixed", "fixed_model": "claude-opus-5-5", "execution_mode": "workflow",
    "reasoning_effort": "high", "max_turns": 7, "native_tools": ["read", "shell"],
    "capability_allowlist": ["task.list", "hub.Get"], "script_allowlist": [], "tags": ["a", "b"],
    "pre_flight_checks": [{"kind": "from_the_future", "x": [1]}],
    "post_flight_checks": [{"kind": "visual_verify", "extra": 1}, {"kind": "gate_summary"}],
    "retry_policy": {"unknown": {"deep": True}}, "ops_per_task": 3, "autonomy_level": "trusted",
    "autonomy_overrides": {"ops": "ask"}, "required_worker_groups": ["gpu"],
    "avatar_kind": "icon", "avatar_value": "bug", "require_review": True,
}  # fmt: skip


def reloaded(profile):
    return Profile.objects.get(pk=profile.pk)


def open_form(pages, route, profile):
    if route == "profiles":
        return pages.get(route, selected=profile.pk)
    return pages.get(route, profile.pk)


def test_lists_take_any_separator_and_case(pages):
    pages.submit(
        pages.get("profiles", selected="new"),
        name="Triage",
        tags="Ops,  night\r\nOPS",
        capability_allowlist="SupaCloud.Read.*\r\nTASK.create , task.create",
    )
    created = Profile.objects.get(slug="triage")
    assert created.tags == ["ops", "night"]
    assert created.capability_allowlist == ["supacloud.read.*", "task.create"]


@pytest.mark.parametrize("route", ["profiles", "profile_editor", "profile_raw"])
def test_saving_an_untouched_form_changes_nothing(owner, pages, route):
    profile = make_profile(owner, **EVERYTHING)
    assert pages.submit(open_form(pages, route, profile)).status_code == 302
    assert reloaded(profile).revision == 1


@pytest.mark.parametrize("route", ["profiles", "profile_editor"])
def test_a_form_leaves_what_it_does_not_show(owner, pages, route):
    profile = make_profile(owner, **EVERYTHING)
    pages.submit(open_form(pages, route, profile), color="#112233")
    assert reloaded(profile).values(SETTINGS) == profile.values(SETTINGS) | {"color": "#112233"}


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("slug", "other", "already has the slug"),
        ("name", "a\x00b", "Null characters"),
        ("persona", " word" * 201, "over 200 tokens"),
        ("capability_allowlist", "everything", "Not a grant: “everything”"),
        ("viewports", "wide", "does not match"),
        ("auto_limit", "many", "whole number"),
    ],
    ids=lambda value: value[:12],
)
def test_an_error_sits_beside_its_field_and_keeps_the_rest(
    owner, pages, profile, field, value, cause
):
    make_profile(owner, "Other")
    typed = {field: value, "description": "Typed with care", "visual_verify": "on"}
    response = pages.submit(pages.get("profile_editor", profile.pk), **typed)
    assert response.status_code == 422
    assert cause in text(response, f"#id_{field}_error")
    assert filled_in(html(response))["description"] == ["Typed with care"]
    assert reloaded(profile).revision == 1


@pytest.mark.parametrize(
    ("runbook", "cause"),
    [
        ("{", "Invalid JSON at line 1, column 2"),
        ("[]", "Must be a JSON object"),
        ({"pre_flight_checks": [{"kind": 1}]}, "pre_flight_checks[0].kind: 1 is not of type"),
        ({"is_workspace_default": True}, "'is_workspace_default' was unexpected"),
    ],
)
def test_raw_errors_name_the_path(pages, profile, runbook, cause):
    if isinstance(runbook, dict):
        empty = {"pre_flight_checks": [], "post_flight_checks": [], "retry_policy": {}}
        runbook = json.dumps(empty | runbook)
    response = pages.submit(pages.get("profile_raw", profile.pk), runbook=runbook)
    assert cause in text(response, "#id_runbook_error")
    assert filled_in(html(response))["runbook"] == [runbook]


def test_a_stale_save_keeps_both_peoples_edits(owner, pages):
    profile = make_profile(owner, capability_allowlist=["task.list", "task.create"])
    opened = pages.get("profile_editor", profile.pk)
    profile_update(owner, profile, {"capability_allowlist": ["task.list"]})

    assert pages.submit(opened, persona="Mine").status_code == 302
    saved = reloaded(profile)
    assert (saved.persona, saved.capability_allowlist) == ("Mine", ["task.list"])


def test_a_conflict_keeps_all_that_was_typed_and_ticked(owner, member, pages, profile):
    opened = pages.get("profile_editor", profile.pk)
    profile_update(owner, profile, {"persona": "Theirs", "description": "Theirs too"})

    conflict = pages.submit(opened, persona="Mine", runnable_by="chosen", runners=[member.user.pk])
    assert conflict.status_code == 409
    assert (text(conflict, "del"), text(conflict, "ins")) == ("Theirs", "Mine")
    assert reloaded(profile).persona == "Theirs"

    pages.submit(conflict)
    saved = reloaded(profile)
    assert (saved.persona, saved.description) == ("Mine", "Theirs too")
    assert chosen_people_ids(saved) == [member.user.pk]


def test_a_stale_save_leaves_the_people_whom_someone_else_chose(member, pages, profile):
    mine, theirs = (pages.get("profile_editor", profile.pk) for _ in range(2))
    pages.submit(theirs, runnable_by="chosen", runners=[member.user.pk])
    assert pages.submit(mine, persona="Mine").status_code == 302
    assert (reloaded(profile).runnable_by, chosen_people_ids(profile)) == (
        "chosen",
        [member.user.pk],
    )


def test_two_controls_of_the_memory_policy_are_both_kept(pages, profile):
    mine, theirs = (pages.get("profile_editor", profile.pk) for _ in range(2))
    pages.submit(theirs, read_scopes=["project"])
    pages.submit(mine, auto_limit=2)
    policy = reloaded(profile).memory_policy
    assert (policy["read_scopes"], policy["auto_limit"]) == (["project"], 2)


def test_two_fragments_are_both_kept(owner, pages):
    profile = make_profile(owner, fragments={"A": "Old", "B": "Old", "C": "Old"})
    opened = pages.get("profile_prompt", profile.pk)
    profile_update(owner, profile, {"fragments": {"A": "Theirs", "B": "Old", "NEW": "Theirs"}})
    assert pages.submit(opened, fragments_text=["Old", "Mine", "Old"]).status_code == 302
    assert reloaded(profile).fragments == {"A": "Theirs", "B": "Mine", "NEW": "Theirs"}

    conflict = pages.submit(opened, fragments_text=["Mine", "Old", "Old"])
    assert conflict.status_code == 409
    pages.submit(conflict)
    assert reloaded(profile).fragments == {"A": "Mine", "B": "Mine", "NEW": "Theirs"}


def test_two_settings_in_one_raw_editor_are_both_kept(owner, pages, profile):
    opened = pages.get("profile_raw", profile.pk)
    profile_update(owner, profile, {"autonomy_overrides": {"ops": "deny"}})
    limits = json.loads(filled_in(html(opened))["limits"][0]) | {"ops_per_task": 3}
    assert pages.submit(opened, limits=json.dumps(limits)).status_code == 302
    saved = reloaded(profile)
    assert (saved.ops_per_task, saved.autonomy_overrides) == (3, {"ops": "deny"})


def test_a_form_that_comes_back_offers_the_model_that_someone_else_fixed(owner, pages, profile):
    opened = pages.get("profile_editor", profile.pk)
    fixed = {"model_policy": "fixed", "fixed_model": "claude-opus-5-5"}
    profile_update(owner, profile, fixed)
    pages.submit(pages.submit(opened, name=""), name="Mine")
    assert reloaded(profile).values(["name", *fixed]) == fixed | {"name": "Mine"}


def test_widening_lists_the_gains_and_asks(pages, profile):
    asked = pages.submit(open_form(pages, "profiles", profile), capability_allowlist="task.create")
    assert (asked.status_code, text(asked, ".gains")) == (409, "task.create")
    assert pages.submit(asked, capability_allowlist="supacloud.full").status_code == 409
    assert reloaded(profile).capability_allowlist == []
    pages.submit(asked)
    assert reloaded(profile).capability_allowlist == ["task.create"]


def test_restoring_adds_a_version(owner, pages):
    profile = make_profile(owner, persona="First", retry_policy={"old": 1})
    profile_update(owner, profile, {"persona": "Second", "retry_policy": {}, "name": "Renamed"})
    opened = pages.get("profile_restore", profile.pk, 1)
    assert reloaded(profile).version == 2
    pages.submit(opened)
    saved = reloaded(profile)
    assert (saved.version, saved.persona, saved.retry_policy) == (3, "First", {"old": 1})
    assert saved.name == "Renamed"


def test_a_stale_restore_keeps_a_newer_edit_or_says_that_it_would_not(owner, pages):
    profile = make_profile(owner, persona="First")
    profile_update(owner, profile, {"persona": "Second"})
    opened = pages.get("profile_restore", profile.pk, 1)
    profile_update(owner, profile, {"persona": "Third", "max_tool_calls": 5})
    conflict = pages.submit(opened)
    assert (conflict.status_code, text(conflict, "del")) == (409, "Third")
    pages.submit(conflict)
    assert (reloaded(profile).persona, reloaded(profile).max_tool_calls) == ("First", 5)


def test_any_two_versions_can_be_compared(owner, pages, profile):
    for persona in ("One", "Two", "Three"):
        profile_update(owner, profile, {"persona": persona})
    compared = pages.get("profile_versions", profile.pk, old=4, new=2)
    assert (text(compared, "del"), text(compared, "ins")) == ("Three", "One")


def test_an_avatar_is_drawn_afresh(pages, profile):
    upload = SimpleUploadedFile("me.jpg", picture("JPEG", (300, 100), comment=b"home address"))
    pages.submit(pages.get("profile_editor", profile.pk), avatar_image=upload)
    served = pages.get("profile_avatar", profile.pk).content
    assert reloaded(profile).avatar_kind == "image"
    assert Image.open(io.BytesIO(served), formats=["PNG"]).size == (128, 128)
    assert b"home address" not in served


@pytest.mark.parametrize("content", [b"<p onload='x()'/>", picture()[:45]], ids=["html", "cut"])
def test_a_fake_image_is_refused(pages, profile, content):
    upload = SimpleUploadedFile("me.png", content, "image/png")
    response = pages.submit(
        pages.get("profile_editor", profile.pk), avatar_image=upload, name="New"
    )
    assert "not a readable" in text(response, "#id_avatar_image_error")
    assert reloaded(profile).name == "Helper"


def test_the_list_is_searched_sorted_and_paged(owner, pages):
    for number in range(12):
        make_profile(owner, f"Éclair {number:02}", tags=["odd"] if number % 2 else [])
    assert text(pages.get("profiles", q="éCLAIR", page=2), ".row-link") == "Éclair 10 Éclair 11"
    found = pages.get("profiles", q="ODD éclair 0", sort="-name")
    assert text(found, ".row-link").split()[1::2] == ["09", "07", "05", "03", "01"]
    assert "Nothing matches" in text(pages.get("profiles", q="%"))


def test_the_list_sorts_by_tags(owner, pages):
    for name, tags in {"Able": ["web", "api"], "Mid": ["apps"], "Zed": ["docs"]}.items():
        make_profile(owner, name, tags=tags)
    assert "Mid Zed Able" in text(pages.get("profiles", sort="tags"), ".row-link")
    assert "Able Zed Mid" in text(pages.get("profiles", sort="-tags"), ".row-link")


def test_the_history_names_changes_as_the_form_does(owner, pages, profile):
    profile_update(owner, profile, {"interactive_approvals": True})
    shown = text(pages.get("profile_versions", profile.pk))
    assert "Changed: Interactive tool approvals" in shown


def test_a_member_sees_disabled_controls_and_why(member, profile):
    response = Pages(member).get("profile_editor", profile.pk)
    assert html(response).select_one("#id_name").find_parent("fieldset").has_attr("disabled")
    assert "only a workspace owner or admin" in text(response)


def test_the_preview_is_the_prompt_that_a_run_gets(owner, api, pages):
    profile = make_profile(
        owner, visible_skills=[], persona="Be brief.", instructions="Read the tests first."
    )
    parts = [
        pre.get_text() for pre in html(pages.post("profile_preview", profile.pk)).select("pre")
    ]
    plan = api.post("/runs", {"project": "default", "profile": "helper"}).json()["plan"]
    assert plan["system_prompt"] == "\n\n".join(parts) == "Be brief.\n\nRead the tests first."


def test_peoples_text_stays_text(owner, api, pages):
    markup = '"><x-injected>'
    prose = dict.fromkeys(["name", "description", "persona", "instructions"], markup)
    profile = make_profile(owner, **prose, tags=[markup], retry_policy={markup: markup})
    profile_update(owner, profile, {"persona": f"</textarea>{markup}"})
    run = api.post(
        "/runs", {"project": "default", "profile": profile.slug, "prompt": markup}
    ).json()
    below = ["profile_editor", "profile_raw", "profile_delete", "profile_connect"]
    for response in [
        *(pages.get(route, profile.pk) for route in below),
        *(pages.get(route, q=markup) for route in ["profiles", "runs", "audit"]),
        pages.get("profile_versions", profile.pk, old=1, new=2),
        pages.get("profile_snapshot", profile.pk, 1),
        pages.get("run", run["id"]),
    ]:
        assert "&lt;x-injected&gt;" in response.text
        assert "<x-injected>" not in response.text
