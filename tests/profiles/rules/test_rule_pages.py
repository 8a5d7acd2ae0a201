"""The Rules tab, a rule's page, the pause, and the way from an audited call to its rule."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentsettings.common.masks import MASK
from agentsettings.workspaces.services.pausing import workspace_pause, workspace_unpause
from capabilities.agents import CLIENTS, Agent
from profiles.policy.footprint import Deed
from profiles.rules.services import rule_create, rule_delete, rule_named, rule_update
from profiles.rules.wording import DEEDS
from profiles.services.active import active_set
from tests.support.calls import log_native_call
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, filled_in, html, text

FORM = "#rule-form"
NO_MAKE = {
    "name": "no-make",
    "effect": "deny",
    "tools": ["native.shell"],
    "when": {"commands": ["make deploy"]},
}


def link_named(response, words):
    return next(a["href"] for a in html(response).select("main a") if words in a.text)


def test_each_rule_reads_as_a_sentence_and_its_text_stays_text(owner, member, profile):
    rule_create(owner, NO_MAKE | {"mode": "watch", "profile": "helper"})
    unless = {"arguments": {"owner": ["<b>acme</b>", "labs"]}, "read_only_sql": "q"}
    rule_create(owner, {"name": "ours", "effect": "ask", "tools": ["gh.*"], "unless": unless})
    rows = Pages(member).get("rules")
    assert "Refuse a shell command that runs make deploy. Profile Helper · Watching" in text(rows)
    assert (
        "Ask an admin before a call to gh.*, unless it has owner set to <b>acme</b> or labs "
        "and has read-only SQL in q."
    ) in text(rows)
    assert text(Pages(member).get("rules", q="GH."), ".row-link") == "ours"
    assert "no-make" not in text(Pages(member).get("rules", profile="coder"))
    assert DEEDS.keys() == set(Deed)


def test_the_form_builds_every_condition(owner, pages, profile):
    typed = {
        "name": "all", "effect": "ask", "approver": "person", "tools": "native.shell, sql.*",
        "when_commands": "git push -f\r\n\r\n npm publish", "when_does": ["force-push"],
        "when_paths": "a, b.txt", "unless_hosts": "*.acme.example", "unless_read_only_sql": "q",
        "unless_arguments": "db=dev*\r\ndb = a=b", "project": "default", "profile": "helper",
        "mode": "watch", "reason": "Why not.",
    }  # fmt: skip
    assert pages.submit(pages.get("rule_new"), FORM, **typed).status_code == 302
    assert rule_named(owner, "all").as_json() == {
        "name": "all", "effect": "ask", "approver": "person", "tools": ["native.shell", "sql.*"],
        "when": {"commands": ["git push -f", "npm publish"], "does": ["force-push"],
                 "paths": ["a, b.txt"]},
        "unless": {"hosts": ["*.acme.example"], "arguments": {"db": ["dev*", "a=b"]},
                   "read_only_sql": "q"},
        "project": "default", "profile": "helper", "mode": "watch", "reason": "Why not.",
    }  # fmt: skip


def test_a_rule_from_the_api_survives_the_form(api, pages, workspace, profile):
    when = {"does": ["run-download", "force-push"], "arguments": {"a = b": [1, "x,\u2028y"]}}
    odd = NO_MAKE | {"when": when, "unless": {"paths": ["#a b"]}, "profile": "helper"}
    assert api.post("/rules", odd | {"approver": "person"}).status_code == 201
    for rule in workspace.rules.all():
        assert pages.submit(pages.get("rule", rule.name), FORM).status_code == 302, rule
    assert not workspace.audit_events.filter(action="rule.updated")


@pytest.mark.parametrize(
    ("control", "typed"),
    [
        ("name", "No Caps"),
        ("name", "no-make"),
        ("tools", "native.nothing"),
        ("when_hosts", "https://acme.example/"),
        ("unless_arguments", "owner"),
        ("unless_paths", "!only"),
        ("profile", "gone"),
    ],
)
def test_an_error_is_beside_its_field_and_nothing_is_lost(owner, pages, control, typed):
    rule_create(owner, NO_MAKE)
    values = {"name": "new-one", "tools": "*", "when_paths": "*.pem", control: typed}
    reply = pages.submit(pages.get("rule_new"), FORM, **values)
    assert reply.status_code == 422
    assert [each["id"] for each in html(reply).select(".field-error")] == [f"id_{control}_error"]
    assert not html(reply).select("[hidden] .field-error")
    assert filled_in(html(reply).select_one(FORM))["when_paths"] == ["*.pem"]


def test_loosening_asks_and_the_history_follows_a_rule_to_its_end(owner, pages):
    rule_create(owner, NO_MAKE)
    question = pages.submit(pages.get("rule", "no-make"), FORM, mode="watch")
    assert "calls that the rule no-make refuses" in text(question)
    assert rule_named(owner, "no-make").mode == "enforce"
    pages.submit(question, "main form")
    assert text(pages.get("rule", "no-make"), "#history :is(del, ins)") == "enforce watch"

    rule_update(owner, "no-make", {"name": "no-deploy"})
    assert "renamed no-deploy" in text(pages.get("rule", "no-make"))
    rule_delete(owner, "no-deploy")
    assert "deleted rule no-deploy" in text(pages.get("rule", "no-deploy"))


def test_a_member_tries_a_call_and_sees_which_rule_decides(owner, member):
    rule_create(owner, NO_MAKE | {"reason": "Use the pipeline."})
    pages = Pages(member)
    tab = pages.get("rules")
    verdict = text(pages.submit(tab, "#trial", call="ls && sudo make deploy"), "#verdict")
    assert verdict.startswith("Deny The rule no-make decides.")
    assert "Use the pipeline." in verdict
    assert "No rule decides" in text(pages.submit(tab, "#trial", call="make test"), "#verdict")
    for tool, call, control in [("memory.search", "x", "call"), ("native.x", "", "tool")]:
        reply = pages.submit(tab, "#trial", tool=tool, call=call)
        assert html(reply).select(f"#id_{control}_error")


def test_a_call_is_tried_under_the_persons_active_profile(owner, member):
    active_set(member, make_profile(owner, "Reader", native_tools=["read"]))
    pages = Pages(member)
    verdict = text(pages.submit(pages.get("rules"), "#trial", call="make test"), "#verdict")
    assert verdict.startswith("Deny No rule decides. The profile's native tools do not include it.")


def test_only_admins_see_the_replay_and_what_a_watched_rule_saw(owner, admin, member, pages):
    rule_create(owner, NO_MAKE | {"mode": "watch"})
    run = launch(admin).run
    log_native_call(run, "make deploy TO=moon", watched={"no-make": "deny"})
    log_native_call(run, "make test")
    typed = filled_in(html(pages.get("rule", "no-make")).select_one(FORM))
    replayed, seen = text(pages.post("rule_preview", **typed), "div"), pages.get("rules_watched")
    assert "would have refused 1 of 2 calls" in replayed
    assert "no-make would have stopped 1 call." in text(seen, "li")
    for shown in (replayed, text(seen, "li")):
        assert "admin@example.com (1)" in shown
        assert "make deploy TO=moon" in shown

    for page in (Pages(member).get("rules"), Pages(member).get("rule", "no-make")):
        assert not html(page).select("#watched, #history, #rule-preview, #save")
    assert html(page).select(f"{FORM} > fieldset[disabled]")


def test_a_refused_call_leads_to_its_rule_or_to_a_new_one(owner, outsider, pages):
    rule_create(owner, NO_MAKE)
    run = launch(owner).run
    log_native_call(run, "make deploy", outcome="denied", rule="no-make")
    assert pages.client.get(link_named(pages.get("audit"), "Open the rule")).context["rule"]

    event = log_native_call(run, "env A=1 npm run build | tee *.txt", outcome="denied")
    form = pages.client.get(link_named(pages.get("audit"), "New rule from this call"))
    assert pages.submit(form, FORM).status_code == 302
    assert rule_named(owner, "deny-npm-run-build").when == {"commands": ["npm run build", "tee"]}
    assert Pages(outsider).get("rule_new", call=event.pk).status_code == 404


@pytest.mark.parametrize(
    ("tool", "subject", "when"),
    [
        ("native.read", "keys/[a].pem", {"paths": ["/keys/\\[a].pem"]}),
        ("native.shell", "git push -f", {"commands": ["git push origin --force"]}),
        ("native.edit", "~/.zshrc", {"paths": ["~/.zshrc"]}),
        ("native.read", "/etc/hosts", {"paths": ["//etc/hosts"]}),
        ("native.web", "https://a.example/x", {"hosts": ["a.example"]}),
    ],
)
def test_a_rule_made_from_a_call_matches_that_call(owner, pages, tool, subject, when):
    event = log_native_call(launch(owner).run, subject, tool=tool)
    form = pages.get("rule_new", call=event.pk)
    assert form.context["form"].initial["when"] == when
    replayed = pages.post("rule_preview", **filled_in(html(form).select_one(FORM)))
    assert replayed.context["replay"].matched == 1


def test_a_rule_made_from_a_call_leaves_out_what_the_log_masked(owner, pages):
    """Its replay would match the log's copy of the call, but it would stop no real one."""
    run = launch(owner).run
    arguments = {"owner": "acme", "token": MASK, "url": f"/a?sig={MASK}"}
    for tool, detail, when in [
        ("gh.push", {"arguments": arguments}, {"arguments": {"owner": ["acme"]}}),
        ("native.read", {"footprint": {"reads": [f"/{MASK}", "/a"]}}, {"paths": ["//a"]}),
        ("native.web", {"footprint": {"hosts": [f"{MASK}.example"]}}, {}),
    ]:
        event = run.workspace.audit_events.create(action="tool.called", target=tool, detail=detail)
        assert pages.get("rule_new", call=event.pk).context["form"].initial["when"] == when


def test_a_runs_calls_are_on_one_timeline(member):
    run = launch(member).run
    log_native_call(run, "echo '<b>'", watched={"items": "deny"})
    detail = {"arguments": {"body": "x" * 500, "owner": "acme"}}
    run.workspace.audit_events.create(
        run_id=run.pk, action="tool.called", target="gh.push", outcome="denied", detail=detail
    )
    page = Pages(member).get("run", run.pk)
    first, second = (each.text for each in html(page).select(".timeline summary"))
    assert first.startswith("gh.push owner: acme, body: xxx")
    assert second == "native.shell echo '<b>'"
    assert "Watched: items would deny" in text(page)
    assert "New rule" not in text(page)


def test_a_pause_shows_on_every_page_at_no_cost(admin, member):
    def visit():
        with CaptureQueriesContext(connection) as queries:
            return text(pages.get("runs"), "#paused"), len(queries)

    pages = Pages(member)
    _, usual = visit()
    assert Pages(admin).post("pause", reason="A <b>leak</b>").status_code == 302
    banner, queries = visit()
    assert "admin@example.com paused this workspace" in banner
    assert banner.endswith(": A <b>leak</b>")
    assert queries <= usual


def test_an_old_dialog_does_not_lift_a_later_pause(owner, admin, pages, workspace):
    workspace_pause(owner, reason="A drill")
    dialog = pages.get("unpause")
    workspace_unpause(admin)
    workspace_pause(admin, reason="A real leak")
    warned = pages.submit(dialog, "main form")
    assert (warned.status_code, "A real leak" in text(warned)) == (409, True)
    assert pages.submit(warned, "main form").status_code == 302
    workspace.refresh_from_db()
    assert workspace.paused_at is None


def test_effective_access_names_the_rules_over_a_profile(owner, pages, profile):
    rule_create(owner, NO_MAKE | {"profile": "helper"})
    rule_create(owner, NO_MAKE | {"name": "for-coder", "profile": "coder"})
    shown = text(pages.get("profile_access", profile.pk), ".facts")
    assert ("no-make" in shown, "for-coder" in shown) == (True, False)


def test_each_client_is_named_with_what_it_cannot_hold(pages):
    launched, plain = html(pages.get("rules")).select("#clients tbody")
    for client, row in zip(CLIENTS.values(), plain.select("tr:has(td)"), strict=True):
        assert all(words in row.text for words in (client.label, *client.gaps))
        assert ("no usage" in row.text) == (not client.reports_usage)
    for agent, row in zip(Agent, launched.select("tr:has(td)"), strict=True):
        holds = agent.traits.enforcement
        assert all(words in row.text for words in (agent.label, holds.sandbox, *holds.gaps))
        assert ("that a script reaches" in row.text) == (not holds.sandbox)
