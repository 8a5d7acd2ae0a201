import json
import re

from playwright.sync_api import expect

from profiles.models import Profile
from profiles.services.editing import profile_update
from tests.support.cast import make_profile
from tests.support.images import picture


def test_create_a_profile(visit):
    page = visit.open("profiles")
    visit.check_looks("profiles-built-in")
    visit.press("Create profile")
    expect(visit.field("Name")).to_be_focused()
    visit.field("Name").fill("Night Triage")

    expect(visit.field("Fixed model")).to_be_disabled()
    visit.field("Model policy").select_option("Fixed")
    visit.field("Execution mode").select_option("Workflow")
    visit.field("Default agent").select_option("Codex")
    expect(visit.field("Execution mode")).to_be_disabled()
    expect(visit.field("Fixed model")).not_to_contain_text("Claude")
    visit.field("Fixed model").select_option(index=1)

    save = page.locator("#save")
    visit.field("Persona prompt").fill(" word" * 201)
    expect(page.locator("#persona-counter")).to_contain_text("201 / 200")
    expect(save).to_be_disabled()
    visit.field("Persona prompt").fill("Sort the night's failures.")
    expect(page.locator("pre").first).to_have_text("Sort the night's failures.")

    visit.field("Capability allowlist").fill("task.l")
    visit.press("task.list")
    save.click()
    expect(page.locator("tr[aria-current]")).to_contain_text("Night Triage")
    expect(page.locator(".toast")).to_have_text("Created “Night Triage”.")
    created = Profile.objects.get(slug="night-triage")
    assert (created.execution_mode, created.capability_allowlist) == ("normal", ["task.list"])


def test_search_edit_promote_and_delete(visit, owner):
    make_profile(
        owner, "Docs writer", description="Keeps the manual true", tags=["docs"], color="#eab308"
    )
    make_profile(owner, "Retired bot", enabled=False, avatar_kind="icon", avatar_value="bot")
    make_profile(owner, "Shipper", default_agent="codex", persona="Ship small changes.")
    page = visit.open("profiles")
    visit.check_looks("profiles")

    visit.field("Search profiles").fill("ship")
    expect(page.locator(".row-link")).to_have_text(["Shipper"])
    visit.press("Shipper", "link")
    visit.field("Capability allowlist").fill("supacloud.ops.*")
    expect(page.get_by_text("Unsaved changes")).to_be_visible()
    visit.press("Save changes")
    expect(page.locator(".gains")).to_contain_text("task.create")
    visit.check_looks("profiles-widening")
    visit.press("Widen access")
    expect(page.locator("tr[aria-current]")).to_contain_text("v2")
    expect(page).to_have_url(re.compile("q=ship"))

    visit.press("Set as workspace default")
    visit.check_looks("profiles-promote")
    visit.press("Widen access")
    expect(page.get_by_text("This is the workspace-default profile.")).to_be_visible()
    expect(page.locator("tr[aria-current]")).to_contain_text("Default")

    visit.press("Actions for Shipper")
    visit.check_looks("profiles-menu")
    visit.press("Delete")
    expect(page.get_by_role("dialog")).to_contain_text("it is the workspace default")
    visit.press("Cancel")
    visit.press("Actions for Shipper")
    visit.press("Duplicate")
    visit.press("Actions for Shipper (copy)")
    visit.press("Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".row-link")).to_have_text(["Shipper"])


def test_unsaved_changes_are_not_dropped_without_asking(visit, owner, profile):
    make_profile(owner, "Other")
    page = visit.open("profiles", query=f"?selected={profile.pk}")
    visit.field("Description").fill("Half a thought")
    visit.press("Name", "link")
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    visit.press("Other", "link")
    expect(visit.field("Description")).to_have_value("Half a thought")
    assert asked == ["Discard your unsaved changes?"]


def test_the_advanced_editor(visit, profile):
    page = visit.open("profiles", query=f"?selected={profile.pk}")
    visit.press("Advanced editor", "link")
    visit.field("Avatar image").set_input_files(
        {"name": "a.png", "mimeType": "image/png", "buffer": picture()}
    )
    visit.field("Max turns").fill("0")
    visit.field("Autonomy").press("ArrowRight")
    visit.press("Save changes")
    expect(visit.field("Max turns")).to_be_focused()
    visit.check_looks("editor")
    visit.field("Max turns").fill("40")
    visit.press("Save changes")
    expect(page.locator("h1 img")).to_be_visible()

    visit.press("Raw", "link")
    editor = visit.field("Checks and retry policy (JSON)")
    for broken in ("{", "[]"):
        editor.fill(broken)
        expect(page.locator("#save")).to_be_disabled()
    visit.check_looks("raw")
    checks = {
        "pre_flight_checks": [{"kind": "novel"}],
        "post_flight_checks": [],
        "retry_policy": {},
    }
    editor.fill(json.dumps(checks))
    visit.press("Save changes")
    expect(page.locator(".toast")).to_contain_text("version 3")

    visit.press("JSON", "link")
    whole = visit.field("Every setting (JSON)")
    whole.fill(json.dumps(json.loads(whole.input_value()) | {"max_turns": 0}, indent=2))
    visit.press("Save changes")
    expect(page.locator(".field-error")).to_contain_text("max_turns: 0 is less")
    visit.check_looks("json")
    whole.fill('{"description": "Typed as JSON"}')
    visit.press("Save changes")
    expect(whole).to_contain_text('"max_turns": 40')

    visit.press("Versions", "link")
    page.get_by_text("View snapshot").first.click()
    expect(page.locator("#snapshot-3")).to_contain_text('"autonomy_level": "observe"')
    visit.press("Compare")
    expect(page.locator(".diff")).to_contain_text("novel")
    visit.check_looks("versions")
    page.get_by_role("link", name="Restore").first.click()
    visit.press("Save changes")
    expect(page.locator(".gains")).to_contain_text("without its novel check")
    visit.press("Widen access")
    expect(page.locator(".toast")).to_contain_text("version 4")


def test_a_conflict_and_a_huge_paste_lose_nothing(visit, owner, profile):
    page = visit.open("profile_editor", profile.pk)
    visit.field("Description").fill("Mine")
    visit.field("PR template").evaluate("area => area.value = 'word '.repeat(500_000)")
    visit.press("Save changes")
    expect(page.locator(".toast")).to_contain_text("too large")
    visit.field("PR template").fill("")
    profile_update(owner, profile, {"description": "Theirs"})
    visit.press("Save changes")
    expect(page.locator("del")).to_have_text("Theirs")
    expect(visit.field("Description")).to_have_value("Mine")
    visit.check_looks("conflict")


def test_import_then_connect_a_client(visit):
    page = visit.open("import")
    content = b"---\nname: scout\ndescription: Use when: lost\ntools: Read, Task\n---\nLook around."
    page.locator("#files").set_input_files(
        {"name": "a.md", "mimeType": "text/plain", "buffer": content}
    )
    expect(page.locator("table")).to_contain_text("It cannot delegate.")
    visit.check_looks("import")
    visit.press("Import 1 item")
    expect(page.get_by_text("Imported 1 item")).to_be_visible()

    visit.open("profiles", query="?q=scout")
    visit.press("Connect a client")
    visit.page.get_by_text("Paste a token into").click()
    visit.press("Create token")
    expect(page.locator("details[open]")).to_contain_text(f"{visit.server}/mcp")
    visit.check_looks("connect")
    page.get_by_role("link", name=re.compile(r"run \d")).click()
    visit.check_looks("run")


def test_a_member_looks_on(visit_as, member, profile):
    visit = visit_as(member)
    visit.open("profiles")
    expect(visit.field("Name")).to_be_disabled()
    visit.check_looks("profiles-member")


def test_saving_keeps_your_place(visit, profile):
    page = visit.open("profile_editor", profile.pk)
    visit.press("Engine", "link")
    for turns in ("30", "40"):
        visit.field("Max turns").fill(turns)
        place = page.evaluate("scrollY")
        box = page.locator("#save").bounding_box()
        page.mouse.click(box["x"] + 5, box["y"] + 5)  # A locator's click would scroll.
        expect(page.get_by_text("Unsaved changes")).to_be_hidden()
        assert page.evaluate("scrollY") == place > 0
        expect(page.locator("#save")).to_be_focused()
    expect(page.locator(".toast")).to_have_text(["Saved “Helper” as version 3."])


def test_controls_appear_once_they_would_do_something(visit, profile):
    visit.open("profile_editor", profile.pk)
    threshold, person = visit.field("Judge threshold"), visit.field("owner@example.com")
    expect(threshold.or_(person).filter(visible=True)).to_have_count(0)
    visit.field("Runnable by").select_option("Only chosen people")
    expect(person).to_be_visible()

    visit.page.get_by_role("checkbox", name="Visual verify").check()
    threshold.fill("7")
    visit.page.get_by_role("checkbox", name="Visual verify").uncheck()
    visit.press("Save changes")
    expect(threshold).to_be_focused()
