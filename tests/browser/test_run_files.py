from playwright.sync_api import expect

from governor.protocol.outcomes import Outcome
from governor.runs.delegation import Request, batch_start
from governor.runs.files import file_write
from governor.runs.planning.plans import Task
from governor.runs.queue import child_claim
from governor.runs.reports import run_finish
from tests.support.cast import launch, make_profile


def test_set_up_a_lead_and_read_its_files_and_children(visit, owner):
    lead = make_profile(owner, "Lead", can_delegate=True)
    page = visit.open("profile_editor", lead.pk)
    visit.field("Scratch root").select_option("hidden")
    visit.field("Presentation").select_option("foreground")
    visit.check_looks("editor-run-files")
    visit.press("Save changes")
    lead.refresh_from_db()
    assert (lead.file_roots["scratch"], lead.presentation) == ("hidden", "foreground")

    run = launch(owner, lead, task=Task("Survey the code"), source="local").run
    file_write(run, "plan/steps.md", "1. Map the <api>\n2. Review it\n")
    file_write(run, "persist/notes.md", "The tests need a database.")
    tasks = [Request("map", "explorer", "Map it."), Request("review", "reviewer", "Review it.")]
    batch_start(owner, run, tasks, [])
    run_finish(child_claim(run, None).launch.run, "test", Outcome("succeeded", cost_usd=0.12))

    visit.open("run", run.pk)
    expect(page.locator(".tree .badge")).to_have_text(["Succeeded", "Queued"])
    visit.check_looks("run-files-and-children")
    visit.press("Cancel batch 1")
    expect(page.locator(".tree .badge")).to_have_text(["Succeeded", "Cancelled"])

    visit.press("plan/steps.md", "link")
    expect(page.locator("pre")).to_contain_text("Map the <api>")
    visit.check_looks("run-file")
    with page.expect_download() as download:
        visit.press("Download", "link")
    assert download.value.path().read_text() == "1. Map the <api>\n2. Review it\n"
