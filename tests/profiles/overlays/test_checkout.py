import json

import pytest

from agentsettings.workspaces.services.workspaces import project_update
from governor.runner.checkout import MAX_BYTES, read_overlay, with_overlay
from governor.runs.models import Run
from governor.runs.planning.access import access_now
from profiles.policy import natives_offered
from tests.support.commands import agentsettings
from tests.support.pages import text

NARROW = {"capability_allowlist": [], "native_tools": ["read", "shell"], "reasoning_effort": "low"}


@pytest.fixture
def folder(tmp_path, owner, profile):
    project_update(owner, "default", trusted=True)
    folder = tmp_path / "checkout/.agentsettings/profiles/helper"
    folder.mkdir(parents=True)
    (folder / "overlay.json").write_text(json.dumps(NARROW, indent=2))
    (folder / "instructions.md").write_text("Use tabs.\nAlways.")
    return folder


def start(api, folder):
    launch = api.post("/runs", {"project": "default", "profile": "helper"}).json()

    def post(action, body):
        return api.post(f"/runs/{launch['id']}/{action}", body).json()

    return with_overlay(launch, folder.parents[2], post)


def test_a_trusted_checkout_is_bound_to_the_run_once(api, folder):
    launch = start(api, folder)
    plan = launch["plan"]
    assert (plan["effort"], plan["origins"]["effort"]) == ("low", "checkout overlay")
    assert (plan["native_tools"], plan["overlays"]) == (["read"], ["checkout overlay"])
    assert "task.list" not in plan["tools"]
    assert plan["system_prompt"].endswith("Use tabs.\nAlways.")
    assert api.post(f"/runs/{launch['id']}/checkout-overlay", {"overlay": "{}"}).json() == plan
    assert natives_offered(access_now(Run.objects.get())) == ["read"]


def test_an_untrusted_checkout_is_ignored_aloud(owner, api, folder):
    project_update(owner, "default", trusted=False)
    plan = start(api, folder)["plan"]
    assert (plan["effort"], plan["overlays"]) == (None, [])
    assert "is not trusted" in plan["warnings"][0]


def test_files_saved_on_windows_read_the_same(folder):
    clean = read_overlay(folder.parents[2], "helper")
    for file in folder.iterdir():
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_overlay(folder.parents[2], "helper") == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"native_tools": ["hunter2"]}', "native_tools is not valid"),
        (b'{"require_review": false}', "cannot set require_review"),
        (b'{"native_tools": [], "efort": "hunter2"}', "Its key “efort” is none of"),
        (b'{"ghp_hunter2hunter2hunter2hunter2": 1}', "Its key “[redacted]”"),
        (b'{"theme": hunter2', "Invalid JSON at line 1"),
        ("{}".encode("utf-16"), "not UTF-8"),
        pytest.param(b" " * (MAX_BYTES + 1), "larger than 128 KB", id="large"),
    ],
)
def test_an_invalid_overlay_blocks_the_run(api, pages, profile, folder, content, cause):
    (folder / "overlay.json").write_bytes(content)
    refusal = start(api, folder)["plan"]["detail"]
    assert cause in refusal
    assert "hunter2" not in refusal
    run = Run.objects.get()
    assert (run.status, run.status_reason, run.token_digest) == ("blocked", refusal, None)
    assert cause in text(pages.get("profile_overlays", profile.pk), ".notice")

    (folder / "overlay.json").write_text("{}")
    start(api, folder)
    assert not profile.diagnostics.exists()


def test_a_link_out_of_the_checkout_is_not_followed(tmp_path, folder):
    (tmp_path / "private").write_text("Not for the prompt.")
    (folder / "instructions.md").unlink()
    (folder / "instructions.md").symlink_to(tmp_path / "private")
    problem = "instructions.md is a link that leads out of the checkout."
    assert read_overlay(folder.parents[2], "helper") == {"problem": problem}


def test_a_broken_link_is_not_taken_for_no_overlay(folder):
    (folder / "overlay.json").unlink()
    (folder / "overlay.json").symlink_to("moved.json")
    assert "leads nowhere" in read_overlay(folder.parents[2], "helper")["problem"]


def test_a_dry_run_shows_it(server, api, folder):
    (folder.parents[2] / ".git").write_text("gitdir: elsewhere")
    command = ["run", "default", "claude", "--profile", "helper", "--dry-run"]
    done = agentsettings(
        *command, cwd=folder, AGENTSETTINGS_URL=server, AGENTSETTINGS_TOKEN=api.token
    )
    assert "low (checkout overlay)" in done.stdout, done.stderr
    assert not Run.objects.exists()
