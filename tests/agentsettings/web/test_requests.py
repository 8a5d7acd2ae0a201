"""What every request gets, whichever page or route it is for."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from tests.support.pages import Pages, text

HTMX = {"HX-Request": "true"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"name": ', "Invalid JSON at line 1, column 10"),
        (b"[]", "must be a JSON object"),
        (b"\xff\xfe\xfd", "Invalid JSON"),
        (b'{"name": "a\\u0000b"}', "name: Contains a NUL character"),
        (b'{"name": "\\ud800"}', "broken Unicode"),
        (b'{"name": "a", "retry_policy": {"wait": NaN}}', "retry_policy.wait: Must be a finite"),
        (b'{"retry_policy": ' + b"[" * 5000 + b"]" * 5000 + b"}", "Nested more than 32"),
        (b'{"name": "a", "persnoa": "typo"}', "persnoa: Extra inputs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(api, body, cause):
    response = api.post("/profiles", body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/runs?from=2026-01-01", "from: Unknown parameter. This takes limit, offset"),
        ("/audit?repo=acme/app", "repo: Unknown parameter"),
        ("/workspace?limit=1", "limit: Unknown parameter. This takes none."),
        ("/runs?status=failed&status=blocked", "status: Give this only once."),
    ],
)
def test_a_filter_that_would_be_ignored_is_refused(api, path, cause):
    response = api.get(path)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_a_misspelt_option_stops_the_change_that_it_came_with(api, profile):
    file = SimpleUploadedFile("tester.md", b"---\nname: tester\ndescription: Tests.\n---\nTest.")
    assert api.client.post("/api/v1/import", {"files": file, "dryrun": "1"}).status_code == 422
    assert api.delete(f"/profiles/{profile.slug}?dry_run=true").status_code == 422
    assert api.get("/profiles/tester").status_code == 404
    assert api.get(f"/profiles/{profile.slug}").status_code == 200


def test_a_huge_body_is_refused_with_the_limit(api, pages):
    values = {"name": "Big", "persona": "x" * 10_000_000}
    for response in (api.post("/profiles", values), pages.post("profiles", **values)):
        assert response.status_code == 413
        assert "the limit is 2.0" in response.text


@pytest.mark.parametrize("path", ["/profiles/a%00b", "/profiles?q=%00", "/profiles?limit=0"])
def test_a_bad_address_is_refused(api, path):
    assert api.get(path).status_code == 422


def test_an_id_too_big_for_the_database_is_not_found(api, pages):
    assert api.get(f"/runs/{10**30}").status_code == 404
    assert pages.get("profiles", selected=10**40).status_code == 404


def test_a_refusal_to_htmx_is_a_toast_that_leaves_the_page_alone(member):
    response = Pages(member).client.post(member.workspace.url("profiles"), headers=HTMX)
    assert (response.status_code, response["HX-Retarget"]) == (403, "#toasts")
    assert "Your role is member" in text(response, ".toast")


def test_a_lapsed_sign_in_does_not_replace_a_form(workspace, client):
    response = client.post(workspace.url("profiles"), headers=HTMX)
    assert (response.status_code, response["HX-Retarget"]) == (401, "#toasts")


def test_pages_need_the_csrf_token(owner):
    client = Client(enforce_csrf_checks=True)
    client.force_login(owner.user)
    assert client.post(owner.workspace.url("general"), {"name": "Taken"}).status_code == 403


def test_a_browser_session_does_not_open_the_api(pages):
    assert pages.client.get("/api/v1/profiles").status_code == 401


def test_pages_have_a_strict_content_security_policy(pages):
    policy = pages.get("profiles")["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("path", ["/skills", "/profiles/helper/cases/import"])
def test_a_multipart_form_is_refused_where_a_body_is_expected(api, profile, path):
    response = api.client.post(f"/api/v1{path}", {"name": "notes"})
    assert response.status_code == 422
    assert "not as a multipart form" in response.json()["detail"]
