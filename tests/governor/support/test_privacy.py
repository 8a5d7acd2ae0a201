"""Plants a marker in everything private, then reads every page that the site links to."""

from urllib.parse import urljoin, urlsplit

from django.apps import apps
from django.db import models

from agentsettings.workspaces.models import ApiToken, AuditEvent, Role, User, Workspace
from agentsettings.workspaces.services.invitations import invitation_create
from agentsettings.workspaces.services.workspaces import deploy_secret_set
from capabilities.connections.services import personal_secret_put
from capabilities.mcps.services import server_save
from capabilities.memories.services import memory_create
from capabilities.secrets.services import secret_put
from governor.inbox.kinds import Answer
from governor.inbox.services import decision_take
from governor.runs.audit import SYSTEM
from governor.runs.lifecycle.ending import end
from governor.runs.models import Run, Status
from governor.runs.planning.plans import Task
from governor.runs.runner_tokens import runner_token_issue
from governor.support.admins.audit import WITHHELD
from governor.support.lists import admin_url
from governor.support.urls import site
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.decisions import question
from tests.support.mcp import connected, post
from tests.support.pages import html, text

CANARY = "canary-7f3a91"
HASHED = {"digest", "token_digest", "password", "deploy_secret", "ciphertext"}


def plant_secrets(owner):
    """Returns those that were made up for us."""
    secret_put(owner, "KEY", f"{CANARY} to sign in")
    personal_secret_put(owner, "KEY", f"{CANARY} to sign in as oneself")
    deploy_secret_set(owner, f"{CANARY} to deploy")
    config = {"url": f"http://127.0.0.1:1/{CANARY}/mcp"}
    server_save(owner, name="wiki", config=config, enabled=False)
    return [
        Api(owner).token,
        runner_token_issue(owner, name="builders", groups=[]),
        invitation_create(owner, role=Role.MEMBER),
    ]


def spread_a_personal_memory(owner, server):
    """As an agent could, once the memory is in its prompt. Returns a live run's token."""
    memory_create(owner, name=CANARY, content=CANARY, scope="personal")
    profile = make_profile(
        owner,
        capability_allowlist=["supacloud.full"],
        allow_memory_create=True,
        autonomy_level="autonomous",
        memory_policy={
            "auto_scopes": ["personal"],
            "read_scopes": ["personal"],
            "allow_personal": True,
        },
    )
    launched = launch(owner, profile, task=Task(prompt=CANARY))
    run, token = launched.run, launched.token
    assert CANARY in run.plan["personal_prompt"]
    with connected(server, token) as agent:
        agent.result("memory.search", query=CANARY)
        agent.result("project.create", name=CANARY)
        agent.call("skill.read", name=CANARY)
    unknown = {"name": CANARY, "arguments": {}}
    post(server, token, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": unknown})
    decision_take(owner, question(run).pk, Answer(approves=True, note=CANARY))
    end(run, SYSTEM, Status.FAILED, CANARY)

    written = {
        field.name: {"text": CANARY} if isinstance(field, models.JSONField) else CANARY
        for field in Run._meta.fields
        if isinstance(field, models.TextField | models.JSONField)
        or (isinstance(field, models.CharField) and field.max_length > 64)
    }
    Run.objects.filter(pk=run.pk).update(**written)
    return launch(owner, profile, project=CANARY).token


def stored_hashes():
    return [
        value
        for model in apps.get_models()
        for name in HASHED & {field.name for field in model._meta.fields}
        for value in model._default_manager.values_list(name, flat=True)
        if value
    ]


def crawl(client):
    """Each page once, whatever its filters. Only a confirmation page needs its query."""
    pages, waiting = {}, ["/admin/"]
    while waiting:
        url = waiting.pop()
        if (path := urlsplit(url).path) not in pages:
            response = client.get(url if "?id=" in url else path)
            assert response.status_code == 200, url
            pages[path] = response.text
            links = (urljoin(path, a["href"]) for a in html(response).select("a[href]"))
            waiting += [link for link in links if link.startswith("/admin/")]
    return pages


def test_no_page_shows_a_secret_a_hash_or_a_personal_memory(server, owner, pages):
    private = [CANARY, *plant_secrets(owner), spread_a_personal_memory(owner, server)]
    private += stored_hashes()
    logged = AuditEvent.objects.values_list("action", "target", "rule", "detail")
    assert {event[0] for event in logged if CANARY in str(event)} >= {
        "tool.called", "project.created", "run.launched", "run.ended", "mcp.created",
    }  # fmt: skip

    # As the superuser whose memory it is: nobody could be shown more.
    crawled = crawl(pages.client)
    for model in site._registry:
        assert {admin_url(model, "change", row.pk) for row in model.objects.all()} <= set(crawled)
    assert [(url, each) for url, page in crawled.items() for each in private if each in page] == []
    for model in site._registry:
        found = pages.client.get(admin_url(model, "changelist"), {"q": CANARY})
        assert not html(found).select("#result_list"), model


def test_a_filter_cannot_spell_out_a_hidden_column(staff):
    for model, lookup in [
        (User, "password__startswith"),
        (Workspace, "deploy_secret__gte"),
        (ApiToken, "digest__startswith"),
        (ApiToken, "user__password__startswith"),
        (Run, "plan__personal_prompt__icontains"),
        (Run, "prompt"),
        (AuditEvent, "detail__icontains"),
    ]:
        assert staff.list(model, **{lookup: "a"}).status_code == 400, lookup


def test_a_new_kind_of_event_shows_no_text(staff, workspace):
    words = {"target": CANARY, "rule": CANARY, "detail": {"text": CANARY}}
    page = staff.open(workspace.audit_events.create(action="novel.thing", **words))
    assert CANARY not in page.text
    assert text(page).count(WITHHELD) == 3
