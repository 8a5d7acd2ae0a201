"""A deployment that people have used, with every kind of row. Runs in a site's own process."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

from django.core.exceptions import ValidationError

from agentsettings.workspaces.models import ApiToken, Role, Scope
from agentsettings.workspaces.services.invitations import invitation_create
from agentsettings.workspaces.services.members import member_add, member_remove
from agentsettings.workspaces.services.tokens import token_create
from agentsettings.workspaces.services.workspaces import workspace_create, workspace_update
from capabilities.secrets.services import secret_put
from governor.gateway import calls
from governor.gateway.holds import closing, ledger
from governor.gateway.judging import Request
from governor.gateway.models import HeldCall
from governor.gateway.sessions import Sessions
from governor.inbox.kinds import Answer
from governor.inbox.services import decision_take
from governor.protocol.outcomes import Line
from governor.runs.planning.plans import Task
from governor.runs.queue import run_claim, runner_check_in
from governor.runs.reports import run_heartbeat
from governor.runs.runner_tokens import runner_token_issue, runner_tokens
from profiles.overlays.services import overlay_update
from profiles.services.active import active_set
from profiles.services.editing import Attachments, profile_create
from profiles.services.library import model_add
from tests.backup import contents
from tests.routes.table import AREAS, Subjects
from tests.support.cast import launch, make_profile, make_user

STORED_SECRET = "made-up-value-of-a-secret"
PASSWORD_SENT = "made-up-password"
TOKEN_SENT = "ghp_" + "madeUp0" * 5
ORDINARY = "commit 9fceb02d0ae598e95dc970b74767f19372d61af8"


def fill():
    """Prints the owner's API token, which does not expire."""
    contents.fill_example()
    owner = workspace_create(contents.owner(), name="Acme")
    workspace_update(owner, autonomy_level="supervised")
    admin = member_add(make_user("admin"), owner.workspace, Role.ADMIN)
    member_remove(owner, member_add(make_user("leaver"), owner.workspace, Role.MEMBER).user.pk)
    invitation_create(admin, role=Role.MEMBER, email="invited@example.com")
    _run_on_a_runner(admin)
    _call_tools(owner)
    _add_what_each_route_shows(owner)
    contents.fill_empty_tables()
    token = token_create(owner, name="Pinned", scope=Scope.ADMIN, days=1)
    ApiToken.objects.filter(name="Pinned").update(expires_at=datetime(2999, 1, 1, tzinfo=UTC))
    print(token)


def _run_on_a_runner(admin):
    model_add(admin, agent="claude", model_id="in-house", input_price=3, output_price=15)
    values = {"name": "Builder", "model_policy": "fixed", "fixed_model": "in-house"}
    profile = profile_create(admin, values, attachments=Attachments(chosen_people=[admin.user.pk]))
    overlay_update(admin, profile, admin.workspace.projects.get(), {"reasoning_effort": "low"})
    active_set(admin, profile)
    runner_token_issue(admin, name="Rack", groups=[])
    facts = {"name": "rack-1", "groups": [], "agents": ["claude"], "isolates": True}
    runner = runner_check_in(runner_tokens(admin).get(), key=uuid4(), **facts)
    launch(admin, profile, task=Task("Build it."), queue=True)
    run_heartbeat(run_claim(runner).launch.run, 0, [Line("tool", f"Using {TOKEN_SENT}")], None)


def _call_tools(owner):
    """One call that fails, then one that is approved, one that is rejected and one that waits."""
    secret_put(owner, "WAREHOUSE", STORED_SECRET)
    grants = {"capability_allowlist": ["supacloud.full"], "interactive_approvals": True}
    token = launch(owner, make_profile(owner, "Caller", **grants)).token
    session = Sessions().for_token(token)
    text = f"{ORDINARY} {STORED_SECRET} {TOKEN_SENT} {token} password={PASSWORD_SENT}"

    search = calls.admit(calls.judge(session, Request("memory.search", {"query": text})))
    calls.record_failure(search, f"Cannot search for {text}")
    for title, approves in [("Approved", True), ("Rejected", False), ("Waiting", None)]:
        arguments = {"title": title, "body": text}
        hold = calls.admit(calls.judge(session, Request("backlog.create", arguments))).hold_id
        if approves is not None:
            decision_take(owner, hold, Answer(approves=approves))
            ledger.settle(hold, json.dumps({"content": [{"type": "text", "text": text}]}))
            ledger.mark_delivered(hold)
            closing.close(HeldCall.objects.get(pk=hold))  # As the sweep does within a minute.


def _add_what_each_route_shows(owner):
    subjects = Subjects(owner, owner)
    for area in AREAS:
        for name in vars(getattr(area, "Subjects", object)):
            if not name.startswith("_"):
                with suppress(ValidationError):  # Two of them can want the same name.
                    getattr(subjects, name)
