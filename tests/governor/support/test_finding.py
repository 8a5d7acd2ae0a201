from itertools import product

from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentsettings.workspaces.models import AuditEvent, Role, Scope, User
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.tokens import token_create
from agentsettings.workspaces.services.workspaces import workspace_create
from governor.runs.models import Run
from governor.runs.runner_tokens import runner_token_issue
from governor.support.admins import audit
from governor.support.lists import admin_url
from profiles.models import Profile, ProfileVersion
from tests.support.calls import log_calls
from tests.support.cast import launch, make_profile, make_user
from tests.support.pages import html, text


def listed(response):
    return len(html(response).select("#result_list tbody tr"))


def follow(staff, response, words):
    href = html(response).select_one("#content").find("a", string=words)["href"]
    return staff.client.get(response.wsgi_request.path + href if href[0] == "?" else href)


def test_one_box_finds_a_workspace_a_user_a_profile_or_a_run(staff, member, profile):
    run = launch(member, profile).run
    for query, found in {
        "ACME": "Workspaces Acme (acme)",
        " member@ ": "Users member@example.com",
        "helper": "Profiles Helper in acme",
        f"Run #{run.pk}": f"Runs run {run.pk} in acme",
    }.items():
        assert found in text(staff.client.get("/admin/", {"q": query}), ".found")
    for query in ("<b>%", "9" * 30, "²"):
        assert f"Nothing matches “{query}”" in text(staff.client.get("/admin/", {"q": query}))


def test_links_lead_from_a_person_to_what_their_run_did(staff, member, outsider, profile):
    run = launch(member, profile).run
    launch(outsider)
    runs = follow(staff, staff.open(member.user), "Runs")
    assert listed(runs) == 1
    page = follow(staff, runs, str(run.pk))
    assert text(follow(staff, page, "Audit events"), "td.field-action") == "run.launched"
    versions = follow(staff, follow(staff, page, "Helper"), "Versions")
    assert listed(versions) == 1
    assert '"max_turns"' in text(staff.open(profile.versions.get()), "pre")


def test_queries_do_not_grow_with_rows_and_history_is_never_counted(rows, staff, owner):
    def queries():
        found = {}
        for model, row in rows.items():
            with CaptureQueriesContext(connection) as captured:
                assert listed(staff.list(model))
                assert staff.open(row).status_code == 200
            found[model] = [query["sql"] for query in captured]
        with CaptureQueriesContext(connection) as captured:
            staff.client.get("/admin/", {"q": "e"})
        return found | {"home": list(captured)}

    before = queries()
    for number in range(3):
        other = workspace_create(make_user(f"other{number}"), name=f"Other {number}")
        member_add(other.user, owner.workspace, Role.MEMBER)
        member_add(owner.user, other.workspace, Role.MEMBER)
        launch(other, make_profile(other))
        token_create(other, name="laptop", scope=Scope.RUN, days=1)
        runner_token_issue(other, name="builders", groups=[])
    after = queries()
    assert list(map(len, after.values())) == list(map(len, before.values()))
    for model in (Run, AuditEvent, ProfileVersion):
        assert [sql for sql in after[model] if "COUNT(" in sql or "DISTINCT" in sql] == []


def test_older_pages_keep_the_filter(staff, owner, profile):
    run = launch(owner, profile).run
    log_calls(run, "hub.read", times=120)
    first = staff.list(AuditEvent, run=run.pk)
    second = follow(staff, first, "Older")
    assert (listed(first), listed(second)) == (100, 21)
    assert text(second, ".paginator a") == "Newest"


def test_a_search_of_the_log_looks_only_so_far_at_a_time(staff, owner, profile, monkeypatch):
    monkeypatch.setattr(audit, "REACH", 10)
    log_calls(launch(owner, profile).run, "hub.read", times=10)
    first = staff.list(AuditEvent, q="run.launched")
    assert listed(first) == 0
    assert "Older events may match" in text(first, ".paginator")
    assert listed(follow(staff, first, "Older")) == 1


def test_each_filter_on_offer_is_accepted(rows, staff):
    for model in rows:
        # The last choice of each filter. Its first is "All".
        for choice in html(staff.list(model)).select("#changelist-filter li:last-child a"):
            url = admin_url(model, "changelist") + choice["href"]
            assert staff.client.get(url).status_code == 200, url


def test_a_mangled_address_is_never_a_crash(rows, staff):
    mangled = [
        "before=x", "before=1&before=2", f"workspace={10**30}", "workspace=", "run=-1", "p=0",
        "p=x", "o=99", "o=-x", "all=", "created_at__gte=soon", "created_at__regex=(",
        "enabled__exact=maybe", "enabled__isnull=x", "default_agent__regex=(", "kind=%25",
    ]  # fmt: skip
    for model, query in product([Profile, AuditEvent], mangled):
        response = staff.client.get(f"{admin_url(model, 'changelist')}?{query}")
        assert response.status_code in {200, 302, 400}, query


def test_a_missing_row_is_named(staff):
    for pk in (999_999, 10**30, "x"):
        response = staff.client.get(admin_url(User, "change", pk), follow=True)
        assert "doesn’t exist" in text(response, ".messagelist")
