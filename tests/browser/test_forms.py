"""What every form does about a double click, Esc, a second tab and an ended sign-in."""

import pytest
from playwright.sync_api import expect

from agentsettings.workspaces.models import Role, Workspace
from agentsettings.workspaces.services.invitations import invitation_create
from agentsettings.workspaces.services.workspaces import project_create
from capabilities.scripts.services import script_create, script_update
from governor.inbox.models import Decision
from governor.runs.models import Run
from governor.triggers.backlog import item_create
from tests.support.cast import PASSWORD, launch, make_profile
from tests.support.decisions import approval
from tests.support.server import eventually


class Hand:
    """Clicks at one spot. The page's clock moves only when told, so load cannot stretch a gap."""

    def __init__(self, page, control):
        self.page, self.seconds = page, page.evaluate("Date.now()") / 1000
        page.wait_for_load_state()
        control.hover()
        box = control.bounding_box()
        self.spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, after=0):
        self.seconds += after / 1000
        self.page.clock.set_fixed_time(self.seconds)
        self.page.mouse.click(*self.spot)

    def is_over(self):
        return self.page.evaluate("spot => document.elementFromPoint(...spot).innerText", self.spot)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def pending():
    return Decision.objects.filter(status="pending").count()


def answer_questions(page, *answers):
    asked, answers = [], list(answers)

    def answer(question):
        asked.append(question.message)
        question.accept() if answers.pop(0) else question.dismiss()

    page.on("dialog", answer)
    return asked


def test_a_double_click_in_the_inbox_decides_one_row(visit, owner, profile):
    run = launch(owner, profile).run
    for number in range(8):
        approval(run, path=f"{number}.txt")
    page = visit.open("inbox")
    rows, left = page.locator(".decision"), 8

    for verb, gap in [("Approve", 150), ("Reject", 400)]:
        hand = Hand(page, button(page, verb))
        hand.click(after=1000)
        expect(rows).to_have_count(left := left - 1)
        eventually(lambda hand=hand, verb=verb: hand.is_over() == verb)
        hand.click(after=gap)
        expect(page.locator(".answer.htmx-request")).to_have_count(0)
        assert pending() == left

    # A slow reply: one click comes before it, and another just after the rows have moved.
    held = []
    page.route(lambda url: url.rpartition("/")[2].isdigit(), lambda route: held.append(route))
    hand = Hand(page, button(page, "Approve"))
    for gap in (1000, 400, 2000):
        hand.click(after=gap)
    page.wait_for_function("document.querySelector('.answer.htmx-request')")
    eventually(lambda: page.title() and held)[0].continue_()
    expect(rows).to_have_count(left := left - 1)
    eventually(lambda: hand.is_over() == "Approve")
    hand.click(after=150)
    expect(page.locator(".answer.htmx-request")).to_have_count(0)
    assert (len(held), pending()) == (1, left)
    page.unroute_all()

    hand.click(after=1000)
    expect(rows).to_have_count(left := left - 1)

    page.keyboard.type("ja")
    expect(rows).to_have_count(left := left - 1)
    page.keyboard.press("a")
    expect(page.locator(".answer.htmx-request")).to_have_count(0)
    assert pending() == left


def test_a_double_click_does_not_press_what_takes_the_buttons_place(visit, owner):
    for _ in range(2):
        invitation_create(owner, role=Role.MEMBER)
    page = visit.open("members")
    hand = Hand(page, button(page, "Revoke"))
    hand.click()
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)
    assert hand.is_over() == "Revoke"
    hand.click(after=300)
    expect(page.locator("button.htmx-request")).to_have_count(0)
    assert owner.workspace.invitations.usable().count() == 1


def test_a_form_that_loads_a_page_acts_once(visit):
    page = visit.page
    page.goto(f"{visit.server}/workspaces/new")
    visit.field("Name").fill("Twin")
    # The second submit comes while the first is at work, and makes the browser hang up on it.
    twice = "form => { form.requestSubmit(); setTimeout(() => form.requestSubmit(), 20) }"
    page.locator("main form").evaluate(twice)
    expect(page.locator(".toast")).to_have_text("Welcome to Twin.")
    assert Workspace.objects.filter(name="Twin").count() == 1


def test_the_same_line_runs_again_when_it_is_typed_again(visit):
    page = visit.open("terminal")
    for count in (1, 2):
        visit.field("Command").fill("run default claude -p 'Fix the build'")
        button(page, "Run").dblclick()
        expect(page.locator(".row-link")).to_have_count(count)
    assert Run.objects.count() == 2


def test_a_save_whose_reply_was_lost_can_be_pressed_again(visit, owner):
    def lose_reply(route):
        route.fetch()
        route.abort()

    page = visit.open("backlog")
    visit.press("New item")
    visit.field("Title").fill("Fix the build")
    page.route("**/new", lose_reply, times=1)
    visit.press("Add item")
    expect(page.locator(".toast")).to_contain_text("cannot be reached")
    visit.press("Add item")
    expect(page.locator(".toast")).to_have_text("“Fix the build” added.")
    expect(page.locator("article")).to_have_count(1)
    visit.errors[:] = [each for each in visit.errors if "htmx:" not in each and "ERR_" not in each]


def test_typing_survives_esc_the_backdrop_and_a_conflict(visit, owner):
    script = script_create(owner, name="ship", body="echo one")
    page = visit.open("scripts")
    asked = answer_questions(page, False, False, False, True)
    page.locator('[hx-get$="/ship/edit"]').click()
    expect(page.locator("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)

    page.locator('[hx-get$="/ship/edit"]').click()
    visit.field("Script").fill("echo mine")
    page.mouse.click(5, 5)
    for _ in range(2):
        page.keyboard.press("Escape")
    script_update(owner, script.name, body="echo theirs", tier="deploy")
    page.locator("dialog .primary").click()
    expect(page.locator(".diff")).to_contain_text("echo theirs")
    expect(visit.field("Tier")).to_have_value("deploy")
    page.keyboard.press("Escape")
    expect(visit.field("Script")).to_have_value("echo mine")
    visit.check_looks("conflict")

    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    assert asked == ["Discard your unsaved changes?"] * 4


def test_cancel_calls_off_a_button_that_would_discard_typing(visit, profile):
    page = visit.open("profiles", query=f"?selected={profile.pk}")
    asked = answer_questions(page, False)
    visit.field("Description").fill("Unsaved")
    page.locator("#profile-form").get_by_role("button", name="Set as workspace default").click()
    expect(page.locator("button.htmx-request")).to_have_count(0)
    expect(visit.field("Description")).to_have_value("Unsaved")
    profile.refresh_from_db()
    assert (len(asked), profile.is_workspace_default) == (1, False)


@pytest.mark.parametrize(
    ("path", "save"),
    [("/w/acme/settings/general", "Save changes"), ("/workspaces/new", "Create workspace")],
)
def test_typing_survives_signing_in_again(visit, owner, path, save):
    page = visit.page
    page.goto(visit.server + path)
    visit.field("Name").fill("Acme Ltd")
    page.context.clear_cookies(name="sessionid")
    visit.press(save)
    expect(page.get_by_text("Sign in again in a new tab")).to_be_visible()

    tab = page.context.new_page()
    tab.goto(f"{visit.server}/accounts/login/")
    tab.locator("[name=login]").fill(owner.user.email)
    tab.locator("[name=password]").fill(PASSWORD)
    button(tab, "Sign in").click()
    tab.wait_for_url("**/w/**")
    tab.close()

    if not page.locator("main form").count():
        page.go_back()
    visit.press(save)
    expect(page.locator(".toast.success")).to_be_visible()
    assert Workspace.objects.filter(name="Acme Ltd").count() == 1
    visit.errors[:] = [error for error in visit.errors if "status of 401" not in error]


def test_a_delete_dialog_lists_what_goes(visit, owner):
    project_create(owner, name="site")
    item_create(owner, project="site", title="Tidy up")
    page = visit.open("projects")
    page.locator('[hx-get$="/site/delete"]').click()
    expect(page.locator("dialog li")).to_have_text("1 backlog item")
    visit.check_looks("delete-project")


def test_a_double_click_removes_one_row_of_a_form(visit, owner):
    profile = make_profile(owner, fragments=dict.fromkeys("ABCD", "text"))
    page = visit.open("profile_prompt", profile.pk)
    page.wait_for_load_state()
    page.set_viewport_size({"width": 1280, "height": 4000})
    buttons = page.locator("[data-remove-record]")
    before = buttons.count()
    buttons.first.dblclick(delay=60)
    expect(buttons).to_have_count(before - 1)
