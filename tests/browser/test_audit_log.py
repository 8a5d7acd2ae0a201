from datetime import timedelta
from pathlib import Path

from playwright.sync_api import expect

from agentsettings.workspaces.chain.sealing import seal_new_events
from agentsettings.workspaces.models import AuditEvent
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from tests.support.calls import log_calls, log_native_call
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.server import eventually
from tests.support.upstreams import add_server


def test_the_export_follows_filters_that_are_only_typed(visit, owner):
    run = launch(owner).run
    log_calls(run, "hub.read")
    log_calls(run, "hub.write", outcome="denied")
    page = visit.open("audit")
    for outcome, tool in [("Denied", "hub.write"), ("Allowed", "hub.read")]:
        visit.field("Outcome").select_option(label=outcome)
        with page.expect_download() as download:
            visit.press("Export CSV")
        _, row = Path(download.value.path()).read_text().splitlines()
        assert tool in row


def test_a_phone_shows_when_each_event_happened(visit):
    page = visit.open("audit")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 900})
        expect(page.locator("tbody tr").first.locator("time:visible")).to_have_count(1)
    expect(visit.field("Repository")).to_be_hidden()
    page.get_by_text("Filters", exact=True).click()
    expect(visit.field("Repository")).to_be_visible()
    visit.check_looks("audit-log")


def test_an_owner_finds_what_agents_did_in_a_repository_that_day_and_who_allowed_it(
    visit, server, owner, admin, member, upstream
):
    add_server(owner, {"url": upstream.url})
    asks = {"capability_allowlist": ["supacloud.full"], "autonomy_level": "supervised"}
    profile = make_profile(owner, **asks, interactive_approvals=True)
    started = launch(member, profile, remote="git@github.com:acme/app.git")
    with connected(server, started.token) as agent:
        call = agent.start("hub__write", path="release-notes.md")
        asked = eventually(Decision.objects.pending().first)
        seal_new_events()  # People take longer to answer than the log takes to be sealed.
        decision_take(admin, asked.pk, Answer(approves=True))
        call.result(30)
    push = log_native_call(started.run, "git push --force", outcome="denied", rule="no-force-push")
    log_native_call(launch(member, remote="https://github.com/acme/site").run, "make elsewhere")
    earlier = log_native_call(started.run, "make earlier")
    late = {"created_at": earlier.created_at - timedelta(1), "arrived_at": earlier.created_at}
    AuditEvent.objects.filter(pk=earlier.pk).update(**late)

    page = visit.open("workspace")
    expect(page.locator("#refused")).to_contain_text("no-force-push")
    visit.check_looks("overview")
    visit.press("Audit log", "link")
    visit.field("Repository").fill("https://github.com/acme/app")
    for label in ("From (UTC)", "To (UTC)"):
        visit.field(label).fill(earlier.created_at.date().isoformat())
    visit.press("Filter")

    rows = page.locator("tbody tr")
    expect(rows.filter(has_text="called hub.write")).to_contain_text("by admin@example.com")
    expect(rows.filter(has_text="called hub.write")).to_contain_text("supacloud.full")
    expect(rows.filter(has_text="asked to call")).to_contain_text("by admin@example.com")
    expect(rows.filter(has_text="git push --force")).to_contain_text("the rule no-force-push")
    exactly = f"{push.created_at:%Y-%m-%d %H:%M:%S} Event {push.pk}"
    expect(rows.filter(has_text="git push --force")).to_contain_text(exactly)
    expect(rows.filter(has_text="make e")).to_have_count(0)
    visit.check_looks("audit-of-a-repository")
    visit.open("runs", query="?repository=acme/app&rule=no-force-push")
    expect(page.locator(".row-link")).to_have_text([f"Run {started.run.pk}"])
    visit.check_looks("runs-of-a-repository")
