import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentsettings.common import skill_files as limits
from capabilities.models import SkillFile
from capabilities.skills.files import Upload, holds_credentials, skill_file_put, skill_files_replace
from capabilities.skills.services import skill_create, skill_delete
from tests.support.pages import Pages, html, text

PAGE = b"<svg onload=alert(1)><script>alert(2)</script>"


@pytest.fixture
def skill(owner):
    return skill_create(owner, name="pdf")


def test_a_file_is_added_read_changed_and_deleted_through_the_api(owner, api, skill):
    sent = {"file": b"#!/bin/sh\r\nunaudited\xff", "path": "bin/é go"}
    assert api.post("/skills/pdf/files", sent).json()["executable"] is True
    assert api.patch("/skills/pdf/files/bin/é go", {"executable": False}).status_code == 200
    [listed] = api.get("/skills/pdf/files").json()["items"]
    assert (listed["path"], listed["size"], listed["executable"]) == ("bin/é go", 21, False)
    assert api.get("/skills/pdf/files/bin/é go").content == b"#!/bin/sh\r\nunaudited\xff"
    assert api.delete("/skills/pdf/files/bin/é go").status_code == 204
    assert api.get("/skills/pdf/files/bin/é go").status_code == 404
    details = [str(e.detail) for e in owner.workspace.audit_events.filter(action="skill.updated")]
    assert [listed["sha256"] in each and "unaudited" not in each for each in details] == [True] * 3


def test_a_path_that_is_unsafe_on_some_disk_is_refused():
    alone = [
        *("", "/a", "a/", "a//b", "./a", "..", "a/../b", "a/.. /b", "C:a", "a\\b", "a\nb", "a\0"),
        *("a\u202eb", "\ud800", "é" * 128, "skill.MD", "a/SKILL.md", ".GIT/config", "a/._b"),
        "profile.agentsettings.json",
    ]
    assert [path for path in alone if not limits.path_problem(path)] == []
    pairs = [("a", "A"), ("é", "e\u0301"), ("a", "a."), ("a", "a/b"), ("a/b", "a"), ("a/b", "A/c")]
    assert [pair for pair in pairs if not any(limits.path_problems(pair))] == []
    assert not any(limits.path_problems(["a/b", "a/c", "b/a", "..a", ".github/日本 語.md"]))


def test_credentials_are_told_from_examples():
    key = Ed25519PrivateKey.generate()
    forms = (pem.PrivateFormat.PKCS8, pem.PrivateFormat.OpenSSH)
    keys = [key.private_bytes(pem.Encoding.PEM, form, pem.NoEncryption()) for form in forms]
    for content in [*keys, keys[0].replace(b"\n", b"\\n"), keys[0].replace(b"\n", b"\r\n")]:
        assert holds_credentials("notes.txt", content)
    assert not holds_credentials("a.md", keys[0][:50] + b"...\n-----END PRIVATE KEY-----")
    secret = [".env", "a/.ENV.local", "prod.env", "id_rsa", "a/.netrc", ".npmrc", "cert.p12"]
    secret += ["tls.key", "a/.aws/credentials", "id_ed25519_sk"]
    harmless = [".env.example", ".env.local.sample", "example.env", "id_rsa.pub", "env.md"]
    assert [path for path in secret + harmless if holds_credentials(path, b"")] == secret


@pytest.mark.parametrize(
    ("limit", "value", "says"),
    [
        ("MAX_FILE_BYTES", 2, "“b” is over"),
        ("MAX_SKILL_BYTES", 4, "“pdf” would be over"),
        ("MAX_SKILL_FILES", 1, "“pdf” would have over 1 files"),
        ("MAX_WORKSPACE_BYTES", 5, "MB of skills"),
        ("MAX_WORKSPACE_FILES", 2, "over 2 skill files"),
    ],
)
def test_each_limit_holds_exactly(owner, outsider, skill, monkeypatch, limit, value, says):
    for actor in (owner, outsider):
        skill_file_put(actor, "writing-tests", "a", Upload(b"1"))
    skill_file_put(owner, "pdf", "old", Upload(b"1"))
    uploads = {"a": Upload(b"12"), "b": Upload(b"123")}
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(ValidationError, match=says):
        skill_files_replace(owner, "pdf", uploads)
    assert [file.path for file in skill.files.all()] == ["old"]
    monkeypatch.setattr(limits, limit, value + 1)
    skill_files_replace(owner, "pdf", uploads)
    assert [file.path for file in skill.files.all()] == ["a", "b"]


def test_an_upload_is_only_ever_text_or_a_download(owner, member, api, skill):
    path = "a/" * 120 + "<i>.svg"
    skill_file_put(owner, "pdf", path, Upload(PAGE))
    shown = Pages(member).get("skill_file", "pdf", path)
    assert text(shown, "pre") == PAGE.decode()
    assert not html(shown).select(".skill-files :is(script, i, [onload], button)")
    download = Pages(member).get("skill_file_download", "pdf", path)
    for reply in (download, api.get(f"/skills/pdf/files/{path}")):
        assert (reply.content, reply["Content-Type"]) == (PAGE, "application/octet-stream")
        assert reply["Content-Disposition"].startswith("attachment")


def test_a_stale_page_changes_no_file_and_the_log_shows_each_change(owner, pages, skill):
    first = skill_file_put(owner, "pdf", "a", Upload(b"1")).sha256
    buttons = html(pages.get("skill_file", "pdf", "a")).select("section button")
    second = skill_file_put(owner, "pdf", "a", Upload(b"2")).sha256
    added = pages.post("skill_file_add", "pdf", file=SimpleUploadedFile("a", b"3"))
    assert added.status_code == 422
    for button in buttons:
        sent = {"file": SimpleUploadedFile("a", b"3"), "executable": "on"}
        assert pages.client.post(button.get("hx-get") or button["hx-post"], sent).status_code == 409
    assert (len(buttons), skill.files.get().summary) == (3, f"1 bytes, sha256:{second}")
    logged = text(pages.get("audit"))
    assert [each in logged for each in ("file a", first, second)] == [True] * 3


def test_lists_and_deletions_read_no_contents(owner, pages, api, skill):
    skill_files_replace(owner, "pdf", {"a": Upload(b"1"), "b": Upload(b"2")})
    with CaptureQueriesContext(connection) as queries:
        assert "2 files" in text(pages.get("skills"))
        assert text(pages.get("skill_files", "pdf"), ".skill-tree a") == "SKILL.md a b"
        assert api.get("/skills/pdf/files").json()["count"] == 2
        assert "2 skill files" in text(pages.get("skill_delete", "pdf"))
        skill_delete(owner, "pdf")
    assert not [query for query in queries if 'skillfile"."content' in query["sql"]]
    assert not SkillFile.objects.exists()
