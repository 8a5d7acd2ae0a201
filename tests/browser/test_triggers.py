import hmac
import re

from playwright.sync_api import expect


def test_a_schedule_is_created_and_run(visit, api):
    paused = {"name": "weekly-report", "project": "default", "prompt": "Report", "paused": True}
    api.post("/schedules", paused | {"cron": "0 9 * * 1"})
    page = visit.open("schedules")
    visit.press("New schedule")
    visit.field("Name").fill("dependencies")
    visit.field("Prompt").fill("Update the dependencies.\nRun the tests.")
    visit.field("Cron line").fill("at night")
    visit.press("Create schedule")
    expect(visit.field("Cron line")).to_have_attribute("aria-invalid", "true")
    visit.check_looks("schedule-new")

    visit.field("Cron line").fill("30 3 * * 1-5")
    visit.press("Create schedule")
    visit.press("Run now")
    expect(page.get_by_text("Queued").first).to_be_visible()
    visit.open("schedule", "dependencies")
    visit.check_looks("schedule")
    visit.open("schedules")
    expect(page.locator("tbody tr")).to_have_count(2)
    visit.check_looks("schedules")


def test_an_automation_is_created_and_its_secret_signs_a_delivery(visit):
    page = visit.open("automations")
    visit.press("New automation")
    visit.field("Name").fill("failed-builds")
    visit.field("Prompt").fill("Find out why the build failed.")
    visit.press("Create automation")
    expect(page.get_by_text("It will not be shown again.")).to_be_visible()
    visit.check_looks("automation-secret")

    secret, url = page.locator("dialog code, dialog pre").all_inner_texts()
    signature = hmac.new(secret.encode(), b"{}", "sha256").hexdigest()
    headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": "first"}
    assert page.request.post(url, data=b"{}", headers=headers).status == 201

    visit.open("automations")
    visit.check_looks("automations")
    visit.press("failed-builds", role="link")
    expect(page.get_by_role("link", name=re.compile(r"Run \d+"))).to_be_visible()
    visit.check_looks("automation")
