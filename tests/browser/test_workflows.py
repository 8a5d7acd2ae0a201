from playwright.sync_api import expect

from agentsettings.workspaces.services.workspaces import project_update
from tests.support.runners import Bearer, Claimant


def test_add_edit_start_follow_and_cancel(visit, owner):
    project_update(owner, "default", repository="https://git.example/acme/app.git")
    page = visit.open("workflows")
    visit.check_looks("workflows-empty")
    visit.press("Add Plan, Code, Review")
    visit.press("Edit")
    visit.press("Add step")
    steps = page.locator(".step-editor li")
    expect(steps.last.get_by_label("Step name")).to_be_focused()
    page.keyboard.type("Test")
    steps.last.get_by_label("Move up").click()
    visit.press("Save workflow")
    expect(page.locator(".field-error")).to_contain_text("Step 3: Say what to do")
    steps.nth(2).get_by_label("Prompt").fill("Add the missing tests.")
    visit.check_looks("workflow-editor")
    page.on("dialog", lambda question: question.accept())
    steps.first.get_by_label("Remove step").click()
    visit.press("Save workflow")
    expect(page.locator(".workflow-steps h3")).to_have_text(["Code", "Test", "Review"])

    visit.press("Start")
    visit.field("Task").fill("Refuse an order whose quantity is zero.")
    visit.check_looks("workflow-start")
    page.get_by_role("button", name="Start workflow").dblclick()
    badges = page.locator(".workflow-steps .badge")
    expect(badges).to_have_text(["Queued", "Waiting", "Waiting"])
    claim = Claimant(owner).claim()
    outcome = {"status": "succeeded", "answer": "It is `refused` now.", "cost_usd": 0.42}
    outcome["branch"] = claim["checkout"]["branch"]
    Bearer(claim["claim_token"]).post(f"/runs/{claim['id']}/finish", outcome)
    expect(badges).to_have_text(["Succeeded", "Queued", "Waiting"])
    visit.check_looks("workflow-progress")
    visit.press("Cancel workflow")
    expect(badges).to_have_text(["Succeeded", "Cancelled", "Not started"])
    visit.check_looks("workflow-stopped")
    page.get_by_role("button", name="Retry from this step").dblclick()
    expect(badges).to_have_text(["Succeeded", "Queued", "Waiting"])
    assert owner.workspace.runs.count() == 3

    visit.press("plan-code-review", "link")
    visit.check_looks("workflow")
    visit.open("workflows")
    visit.check_looks("workflows")
