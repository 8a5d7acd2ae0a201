"""Discovery, registration and the consent page."""

import pytest
from django.test import Client

from agentsettings.workspaces.models import Role
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.workspaces import project_create
from governor.runs.models import Run, Source
from profiles.personal.services import personal_profile_create
from tests.support.cast import make_profile
from tests.support.oauth import CALLBACK, allow, answer_in, asking, client_id_for, redeem
from tests.support.pages import Pages, filled_in, html, text


def register(**metadata):
    return Client(enforce_csrf_checks=True).post("/oauth/register", metadata, "application/json")


def test_behind_a_proxy_everything_names_the_public_address(member, settings):
    settings.PUBLIC_URL = public = "https://agents.example.com"
    resource = Client().get("/.well-known/oauth-protected-resource/mcp").json()
    server = Client().get("/.well-known/oauth-authorization-server").json()
    assert (resource["resource"], resource["authorization_servers"]) == (f"{public}/mcp", [public])
    assert (server["issuer"], server["token_endpoint"]) == (public, f"{public}/oauth/token")
    answer = allow(member, asking(resource="HTTPS://Agents.Example.com:443/mcp/"))
    assert (answer["iss"], answer["state"]) == (public, "a b&c")
    assert redeem(answer["code"], resource="http://testserver/mcp")["error"] == "invalid_target"
    assert "access_token" in redeem(answer["code"], resource=f"{public}/mcp")


def test_a_person_may_pick_one_of_their_own_profiles(member, profile):
    personal = personal_profile_create(member, profile, {"name": "Quick"})
    assert "code" in allow(member, asking(), profile="me/quick")
    assert Run.objects.get().personal_profile == personal


def test_registering_stores_nothing_and_makes_a_public_client(db, django_assert_num_queries):
    with django_assert_num_queries(0):
        reply = register(redirect_uris=[CALLBACK], token_endpoint_auth_method="client_secret_post")
    assert (reply.status_code, reply.json()["token_endpoint_auth_method"]) == (201, "none")
    assert "client_secret" not in reply.json()


def test_a_registration_that_is_unsafe_or_too_large_is_refused():
    unsafe = [
        *("http://example.com/", "http://localhost.example.com/", "http://localhost@example.com/"),
        *("https://a.example\\@b.example/", "https://example.com/#part", "https://exämple.com/"),
        *("https:/example.com", "https:///example.com", "https://example.com/\n", "/callback"),
        *("javascript://a/%0Aalert(1)", "JavaScript://a/", "data:/text", "file:///etc/passwd"),
        *("https://example.com/" + "a" * 500, 7, None),
    ]
    long = "https://example.com/" + "a" * 400
    for uris in [*([CALLBACK, uri] for uri in unsafe), [], CALLBACK, [CALLBACK] * 11, [long] * 5]:
        assert register(redirect_uris=uris).json()["error"] == "invalid_redirect_uri", uris
    for odd in ({"client_name": ["a"]}, {"client_name": "\x00"}, {"logo_uri": "a" * 20_000}):
        assert (
            register(redirect_uris=[CALLBACK], **odd).json()["error"] == "invalid_client_metadata"
        )
    for body in ("", "[]", "{", "[" * 5000):
        assert Client().post("/oauth/register", body, "application/json").status_code == 400


def test_the_code_goes_only_to_a_registered_address_and_the_page_shows_which(member):
    pages = Pages(member)
    site, app = "https://chat.example.com/back?to=mcp", "cursor://anysphere.cursor-mcp/callback"
    client_id = client_id_for(CALLBACK, "http://[::1]/", site, app, "com.example.app:/back")
    for uri, shown in {
        "http://127.0.0.1:50999/callback": "on this computer, at 127.0.0.1.",
        "http://[::1]:4000/": "on this computer, at [::1].",
        site: "the website chat.example.com.",
        app: "opens cursor://anysphere.cursor-mcp links",
        "com.example.app:/back": "opens com.example.app:// links",
    }.items():
        page = pages.client.get(asking(client_id=client_id, redirect_uri=uri))
        assert shown in text(page, "#destination")
        address = pages.submit(page, "form")["Location"]
        assert address.startswith(uri)
        code = answer_in(address)["code"]
        assert "access_token" in redeem(code, client_id=client_id, redirect_uri=uri)
    for uri in [
        *(f"{CALLBACK}/", f"{CALLBACK}?a", "http://localhost:8123/callback", None, [site, app]),
        *("https://chat.example.com:8443/back?to=mcp", "https://chat.example.com/back", f"{app}x"),
    ]:
        page = pages.client.get(asking(client_id=client_id, redirect_uri=uri))
        assert (page.status_code, html(page).select("form, a[href*='?']")) == (422, []), uri


def test_a_client_with_one_address_need_not_name_it(member):
    code = allow(member, asking(redirect_uri=None, scope="offline_access", code="x"))["code"]
    assert "access_token" in redeem(code, redirect_uri=None)


def test_an_unknown_client_is_refused(pages):
    for client_id in ("made-up", "é", "WyJhIiwgWyJodHRwOi8vZXhhbXBsZS5jb20vIl1d"):
        assert "not registered" in text(pages.client.get(asking(client_id=client_id)))


def test_a_faulty_request_gets_no_code_and_redirects_nobody_unasked(pages):
    for changes, error in [
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"response_type": "code token"}, "unauthorized_client"),
        ({"resource": "https://other.example.com/mcp"}, "invalid_target"),
        ({"resource": "http://testserver/api/v1"}, "invalid_target"),
        ({"resource": "http://["}, "invalid_target"),
    ]:
        form = filled_in(html(pages.client.get(asking())).form)
        page = pages.client.post(asking(**changes), form)
        told = answer_in(html(page).select_one(f"a[href^='{CALLBACK}']")["href"])
        assert (page.status_code, told["error"], told["iss"]) == (400, error, "http://testserver")
    assert not Run.objects.exists()


def test_a_name_is_only_text_and_the_page_cannot_be_framed(pages):
    page = pages.client.get(asking(client_id=client_id_for(CALLBACK, name="<b>A</b>\u202e\n" * 50)))
    assert text(page, "bdi") == ("<b>A</b> " * 12)[:100]
    assert "frame-ancestors 'none'" in page["Content-Security-Policy"]
    assert page["X-Frame-Options"] == "DENY"


def test_denying_tells_the_client_and_starts_nothing(member):
    answer = allow(member, deny="")
    assert answer == {"error": "access_denied", "state": "a b&c", "iss": "http://testserver"}
    assert not Run.objects.exists()


def test_the_person_picks_a_workspace_project_and_profile(owner, outsider):
    project_create(owner, name="web")
    profile = make_profile(owner, "Reader")
    pages = Pages(member_add(outsider.user, owner.workspace, Role.MEMBER))
    links = {a.span.span.text: a["href"] for a in html(pages.client.get(asking())).select("form a")}
    assert set(links) == {"acme", "elsewhere"}
    allow(outsider, f"/oauth/authorize{links['acme']}", project="web", profile="reader")
    run = owner.workspace.runs.get()
    assert (run.person, run.project.name, run.profile) == (outsider.user, "web", profile)
    assert run.source == Source.CLIENT
    event = owner.workspace.audit_events.get(action="run.client_allowed")
    assert event.detail == {"client": "Editor", "redirect_uri": CALLBACK}


@pytest.mark.parametrize(
    ("typed", "status"),
    [({"profile": "private"}, 422), ({"workspace": "elsewhere"}, 404), ({"person": "0"}, 409)],
)
def test_nobody_gives_what_is_not_theirs(owner, member, outsider, typed, status):
    make_profile(owner, "Private", runnable_by="chosen")
    pages = Pages(member)
    page = pages.client.get(asking())
    assert "Private" not in text(page, "option")
    assert pages.submit(page, "form", **typed).status_code == status
    assert not Run.objects.exists()


def test_another_site_cannot_press_allow(member):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(member.user)
    form = filled_in(html(browser.get(asking())).form)
    assert browser.post(asking(), form | {"csrfmiddlewaretoken": ""}).status_code == 403
    assert browser.post(asking(), form).status_code == 303
