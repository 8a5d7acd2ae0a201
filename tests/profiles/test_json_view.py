import json

import pytest

from profiles.models import SETTINGS, Profile
from profiles.services.editing import profile_update
from tests.support.pages import Pages, html, text


def shown(response):
    return json.loads(html(response).select_one("#id_document").text)


def save(pages, response, **changes):
    return pages.submit(response, document=json.dumps(shown(response) | changes))


def test_it_holds_every_setting_and_an_omitted_key_keeps_its_value(pages, owner, profile):
    profile = profile_update(
        owner, profile, {"require_review": True, "persona": "Ünï\n</textarea>"}
    )
    opened = pages.get("profile_json", profile.pk)
    assert shown(opened) == profile.values(SETTINGS)
    assert pages.submit(opened).status_code == 302
    typed = '{"max_turns": 7.0, "memory_policy": {"auto_limit": 2}}'
    assert pages.submit(opened, document=typed).status_code == 302
    saved = Profile.objects.get(pk=profile.pk)
    changes = {"max_turns": 7, "memory_policy": profile.memory_policy | {"auto_limit": 2}}
    assert saved.values(SETTINGS) == profile.values(SETTINGS) | changes
    assert (saved.version, saved.revision) == (profile.version + 1, profile.revision + 1)


def test_errors_name_the_path_and_save_nothing(pages, profile):
    opened = pages.get("profile_json", profile.pk)
    for changes, error in [
        ({"memory_policy": {"auto_kinds": ["odd"]}}, "memory_policy.auto_kinds[0]: 'odd'"),
        ({"enabled": "false"}, "enabled: 'false' is not of type 'boolean'"),
        ({"success_value_usd": 10**400}, "is greater than the maximum of 1000000"),
        ({"max_turns": 0}, "max_turns: 0 is less than the minimum of 1."),
        ({"name": None}, "name: None is not of type 'string'"),
        ({"slug": "coder"}, "slug: Another profile already has"),
        ({"script_allowlist": ["nope"]}, "script_allowlist: No script is named"),
        ({"is_workspace_default": True}, "is_workspace_default: Remove it, and press"),
        ({"version": 9, "built_in": True}, "version: This is read-only. Remove it. built_in: This"),
        ({"colour": "#000000"}, "colour: There is no such setting."),
    ]:
        reply = save(pages, opened, **changes)
        assert reply.status_code == 422
        assert error in text(reply, "#id_document_error")
        assert shown(reply).items() >= changes.items()
    assert Profile.objects.get(pk=profile.pk).revision == profile.revision


def test_a_repeated_key_is_refused(pages, profile):
    opened = pages.get("profile_json", profile.pk)
    typed = '{"require_review": true, ' + json.dumps(shown(opened))[1:]
    reply = pages.submit(opened, document=typed)
    assert '"require_review" is given twice' in text(reply, "#id_document_error")


def test_the_apis_answer_can_be_pasted_until_it_is_out_of_date(pages, api, profile):
    answer = api.get("/profiles/helper").json()
    for turns, status in [(7, 302), (9, 422)]:
        typed = json.dumps(answer | {"max_turns": turns})
        reply = pages.submit(pages.get("profile_json", profile.pk), document=typed)
        assert (reply.status_code, Profile.objects.get(pk=profile.pk).max_turns) == (status, 7)
    assert "revision: The profile has changed since" in text(reply, "#id_document_error")


def test_it_asks_before_widening_and_merges_with_another_save(pages, owner, profile):
    opened = pages.get("profile_json", profile.pk)
    profile_update(owner, profile, {"require_review": True, "description": "Theirs"})
    asked = save(pages, opened, capability_allowlist=["dice.roll"])
    assert (asked.status_code, "dice.roll" in text(asked, ".notice.warning")) == (409, True)
    assert not Profile.objects.get(pk=profile.pk).capability_allowlist
    assert pages.submit(asked).status_code == 302
    assert save(pages, opened, description="Mine").status_code == 409
    profile.refresh_from_db()
    assert profile.capability_allowlist == ["dice.roll"]
    assert (profile.require_review, profile.description) == (True, "Theirs")


@pytest.mark.parametrize(
    ("who", "slug", "status"), [("member", "helper", 403), ("owner", "coder", 409)]
)
def test_members_and_built_ins_get_text_to_copy(request, profile, who, slug, status):
    pages, profile = Pages(request.getfixturevalue(who)), Profile.objects.get(slug=slug)
    page = html(pages.get("profile_json", profile.pk))
    assert json.loads(page.select_one(".copyable pre").text) == profile.values(SETTINGS)
    assert not page.select("textarea")
    assert pages.post("profile_json", profile.pk, document='{"name": "X"}').status_code == status
