from functools import partial

import pytest
from django.core.exceptions import ValidationError

from governor.gateway.builtins import files as file_tools
from governor.protocol.outcomes import Outcome
from governor.runs import files as artifacts
from governor.runs import files as services
from governor.runs.delegation import Request, batch_start
from governor.runs.files import mounts_of
from governor.runs.lifecycle.resuming import run_follow
from governor.runs.models import Run, RunFile
from governor.runs.queue import child_claim
from governor.runs.reports import run_finish
from profiles.services.editing import profile_update
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.pages import Pages, text
from tests.support.races import race, winners


def write(agent, path, content="Text"):
    return agent.result("workspace.write_file", path=path, content=content)


def refused(agent, path, content="Text"):
    return agent.refusal("workspace.write_file", path=path, content=content)


def read(agent, path):
    return agent.result("workspace.read_file", path=path)["text"]


def paths(agent, **arguments):
    return [file["path"] for file in agent.result("workspace.list_files", **arguments)["files"]]


def succeed(run):
    run_finish(run, "test", Outcome("succeeded", answer="Last message."))
    return Run.objects.get(pk=run.pk)


def test_write_patch_read_and_search(connect, monkeypatch):
    agent = connect()
    assert write(agent, "plan/a.md", "Café (aaa) step") == {"bytes": 16}
    write(agent, "scratch/b.md", "x" * 40)
    patch = {"path": "plan/a.md", "new": "leap"}
    assert "more than once" in agent.refusal("workspace.apply_patch", old="aa", **patch)
    assert "match exactly" in agent.refusal("workspace.apply_patch", old="Step", **patch)
    agent.result("workspace.apply_patch", old="step", **patch)
    assert paths(agent, prefix="plan/") == ["plan/a.md"]

    assert agent.result("workspace.search_files", query="É (")["matches"] == [
        {"path": "plan/a.md", "offset": 3, "excerpt": "Café (aaa) leap"}
    ]
    found = agent.result("workspace.search_files", query="x")
    assert (len(found["matches"]), found["has_more"]) == (30, True)
    monkeypatch.setattr(file_tools, "PAGE_LENGTH", 5)
    page = partial(agent.result, "workspace.read_file", path="plan/a.md")
    assert page() == {"text": "Café ", "length": 15, "next_offset": 5}
    assert page(offset=10) == {"text": " leap", "length": 15, "next_offset": None}


def test_roots_follow_the_profile_as_it_is_now(connect, owner):
    agent = connect()
    write(agent, "plan/a.md")
    write(agent, "scratch/b.md")
    roots = {"plan": "visible", "scratch": "hidden"}
    profile_update(owner, Run.objects.get().profile, {"file_roots": roots})
    assert paths(agent) == ["plan/a.md"]
    assert len(agent.result("workspace.search_files", query="text")["matches"]) == 1
    assert "read-only" in refused(agent, "plan/a.md")
    assert "read-only" in agent.refusal("workspace.apply_patch", path="plan/a.md", old="T", new="")
    assert "not in a root" in agent.refusal("workspace.read_file", path="scratch/b.md")
    assert "not in a root" in refused(agent, "scratch/b.md")


def test_no_profile_gets_every_root_and_a_judge_none(member):
    assert [mount.writable for mount in mounts_of(launch(member).run)] == [True] * 5
    assert mounts_of(launch(member, purpose="judge").run) == []


def test_a_path_cannot_leave_its_root(connect):
    agent = connect()
    for path, refusal in {
        "scratch/../plan/a": "cannot leave its root",
        "../a": "cannot leave its root",
        "/output/a": "cannot leave its root",
        "output//a": "cannot leave its root",
        "output/": "cannot leave its root",
        "output/..\\a": "backslashes",
        "output/a\nb": "control characters",
        "output/a\0": "NUL",
        "output": "a root and a name",
        "etc/a": "not in a root",
        "summaries/children/1/a": "read-only",
    }.items():
        assert refusal in refused(agent, path)
    assert not RunFile.objects.exists()


def test_caps(connect, monkeypatch):
    for name, cap in {"MAX_FILE_BYTES": 10, "MAX_TOTAL_BYTES": 15, "MAX_FILES": 2}.items():
        monkeypatch.setattr(services, name, cap)
    agent = connect()
    assert "A file may have 10 bytes" in refused(agent, "plan/a", "é" * 6)
    write(agent, "plan/a", "a" * 10)
    assert "15 bytes in all" in refused(agent, "persist/b", "b" * 6)
    write(agent, "persist/b", "b" * 5)
    assert "may have 2 files" in refused(agent, "plan/c", "")
    write(agent, "plan/a", "c" * 10)


def test_racing_writes_cannot_pass_a_cap(transactional_db, member, monkeypatch):
    monkeypatch.setattr(services, "MAX_FILES", 2)
    run = launch(member).run
    results = race(*(partial(services.file_write, run, f"plan/{n}", "x") for n in range(5)))
    assert len(winners(results)) == RunFile.objects.count() == 2


def test_the_committed_artifact_is_the_answer(connect, monkeypatch):
    agent = connect(presentation="foreground", output_artifact="output/reply.md")
    assert "to output/reply.md" in agent.result("run.context")["system_prompt"]
    assert "Nothing is committed" in agent.refusal("workspace.finish")
    assert "no file" in agent.refusal("workspace.commit")
    assert "Only the output artifact" in agent.refusal("workspace.commit", path="output/main.md")
    write(agent, "output/reply.md", " ")
    assert "is empty" in agent.refusal("workspace.commit")
    for content, mode in [("Draft", "append"), ("One\n", "replace"), ("Two", "append")]:
        write(agent, "output/reply.md", content)
        agent.result("workspace.commit", mode=mode)
    monkeypatch.setattr(artifacts, "MAX_ANSWER_LENGTH", 10)
    assert "may have 10 characters" in agent.refusal("workspace.commit", mode="append")
    write(agent, "output/reply.md", "Never committed")
    assert agent.result("workspace.finish")["committed"]
    assert "were closed" in refused(agent, "plan/a")
    assert "were closed" in agent.refusal("workspace.commit")
    run = succeed(Run.objects.get())
    assert (run.status, run.answer) == ("succeeded", "One\n\nTwo")


@pytest.mark.parametrize(
    ("presentation", "status"), [("foreground", "failed"), ("background", "succeeded")]
)
def test_only_a_foreground_run_must_commit(owner, presentation, status):
    run = succeed(launch(owner, make_profile(owner, presentation=presentation)).run)
    assert (run.status, run.answer) == (status, "Last message.")
    assert ("never committed output/main.md" in run.status_reason) == (status == "failed")


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        ({"output_artifact": "output/../a"}, "cannot leave its root"),
        ({"output_artifact": "docs/a.md"}, "one of the roots"),
        ({"output_artifact": "summaries/children/a"}, "kept for"),
        ({"presentation": "foreground", "file_roots": {"output": "visible"}}, "output writable"),
    ],
)
def test_an_artifact_that_could_not_be_committed_is_refused(owner, values, problem):
    with pytest.raises(ValidationError, match=problem):
        make_profile(owner, **values)


def test_only_persist_reaches_a_follow_up(server, member):
    first, stranger = launch(member).run, launch(member).run
    for run, path in [(first, "persist/a"), (first, "scratch/b"), (stranger, "persist/c")]:
        services.file_write(run, path, "Kept")
    with connected(server, run_follow(member, first, "More", source="api").token) as agent:
        assert paths(agent) == ["persist/a"]
        assert read(agent, "persist/a") == "Kept"


def test_a_child_sees_a_narrowed_view(server, owner, member):
    make_profile(owner, "Scout", allow_as_subagent=True)
    lead = launch(member, make_profile(owner, can_delegate=True), source="local")
    parent = lead.run
    for root in ("output", "scratch", "plan", "summaries", "persist"):
        services.file_write(parent, f"{root}/main.md", "The parent's")
    batch_start(member, parent, [Request("a", "scout", "Look.")], [])
    started = child_claim(parent, None).launch
    with connected(server, started.token) as child:
        assert paths(child) == ["parent/plan/main.md", "parent/summaries/main.md"]
        assert "read-only" in refused(child, "parent/plan/main.md")
        assert "not in a root" in refused(child, "parent/persist/main.md")
        assert "never its parent's" in child.refusal(
            "workspace.commit", path="parent/output/main.md"
        )
        for root in ("output", "summaries", "persist"):
            write(child, f"{root}/main.md", "The child's")
        child.result("workspace.commit")
        profile_update(owner, parent.profile, {"file_roots": {"plan": "hidden"}})
        profile_update(owner, started.run.profile, {"file_roots": {"summaries": "hidden"}})
        assert paths(child, prefix="parent/") == []
        profile_update(owner, started.run.profile, {"file_roots": {"summaries": "visible"}})

    with connected(server, lead.token) as agent:
        assert paths(agent, prefix="summaries/children") == []
        assert succeed(started.run).answer == "The child's"
        assert read(agent, f"summaries/children/{started.run.pk}/main.md") == "The child's"
        assert read(agent, "persist/main.md") == "The parent's"
    assert Run.objects.get(pk=parent.pk).answer == ""


def test_people_read_files_as_text(admin, member, pages):
    run = launch(admin).run
    services.file_write(run, 'output/a/"é".html', "<b>Hi</b>")
    file = RunFile.objects.get()
    assert 'output/a/"é".html' in text(pages.get("run", run.pk), "#run-files")
    assert text(pages.get("run_file", file.pk), "pre") == "<b>Hi</b>"
    download = pages.get("run_file_download", file.pk)
    assert (download.text, download["Content-Type"]) == ("<b>Hi</b>", "text/plain; charset=utf-8")
    assert download["Content-Disposition"] == "attachment; filename*=utf-8''%22%C3%A9%22.html"
    assert Api(admin).get(f"/run-files/{file.pk}").json()["content"] == "<b>Hi</b>"
    assert Pages(member).get("run_file", file.pk).status_code == 404
    assert Api(member).get(f"/runs/{run.pk}/files").status_code == 404
