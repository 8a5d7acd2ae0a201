"""The real CLIs, started as people start them, on a machine that `agentsettings connect` set up."""

import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentsettings.common.characters import dollars
from tests.support.agents import MODELS, PROGRAMS, agent_environment
from tests.support.cast import PASSWORD
from tests.support.deployment import EMAIL
from tests.support.everyday import (
    INSTRUCTIONS,
    PERSONA,
    PRIVATE,
    calls_of,
    everything_stored,
    governed_hub,
    runs_after,
    wait_until_finished,
)
from tests.support.laptops import Laptop
from tests.support.models import USAGE, call, say
from tests.support.pages import html
from tests.support.server import eventually
from tests.support.skills import publish
from tests.support.visitor import visiting

pytestmark = pytest.mark.external

# Each in its person's own layout, with something that must be kept.
SETTINGS = {
    "claude": (".claude/settings.json", '{\n\t"permissions": {"allow": ["Bash", "Write"]}\n}'),
    "codex": (".codex/config.toml", "\n# Mine.\n[[hooks.PreToolUse]]\nhooks = []\n"),
    "gemini": (
        ".gemini/settings.json",
        '{ // Mine.\n  "security": {"auth": {"selectedType": "gemini-api-key"}}\n}\n',
    ),
    "qwen": (
        ".qwen/settings.json",
        '{ // Mine.\n  "$version": 4, "security": {"auth": {"selectedType": "openai"}}\n}\n',
    ),
}
# Nobody is there to answer the CLI's own questions.
UNATTENDED = {
    "claude": ["-p"],
    "codex": ["exec", "--sandbox=danger-full-access"],
    "gemini": ["--yolo", "-p"],
    "qwen": ["--yolo", "-p"],
}


@pytest.fixture(scope="module")
def hub(deployed):
    with governed_hub(deployed) as upstream:
        publish(deployed, "tides")
        yield upstream


@pytest.fixture
def laptop(deployed, model, hub, tmp_path):
    variables = agent_environment(tmp_path / "home", model.url)
    with Laptop(tmp_path, deployed.url, deployed.token, **variables) as laptop:
        for name, text in SETTINGS.values():
            (laptop.home / name).parent.mkdir(exist_ok=True)
            with (laptop.home / name).open("a") as file:
                file.write(text)
        trusted = {str(laptop.checkout): "TRUST_FOLDER"}
        (laptop.home / ".gemini/trustedFolders.json").write_text(json.dumps(trusted))
        files = {".env": PRIVATE["key"], "notes.txt": PRIVATE["read"], "approved.tmp": ""}
        for name, text in files.items():
            (laptop.checkout / name).write_text(text)
        yield laptop


def shell(agent, command):
    if agent == "codex":
        return call("exec_command", cmd=command)
    return call("Bash" if agent == "claude" else "run_shell_command", command=command)


def write(agent, file, text):
    if agent == "codex":
        patch = f"*** Begin Patch\n*** Add File: {file}\n+{text}\n*** End Patch"
        return shell(agent, f"apply_patch <<E\n{patch}\nE")
    return call("Write" if agent == "claude" else "write_file", file_path=str(file), content=text)


def start(laptop, agent, *options, prompt="Tend the light."):
    result = laptop.run(agent, "--model", MODELS[agent][0], *options, *UNATTENDED[agent], prompt)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.parametrize("agent", PROGRAMS)
def test_a_plain_session_is_a_governed_run(agent, laptop, deployed, model, hub):
    def with_the_server_stopped(_):
        deployed.stop()
        return shell(agent, "touch offline")

    def with_the_server_back(_):
        deployed.start()
        return call("hub__lookup", key="winds")

    def run_its_script(request):
        folder = re.search(r"files are in (\S+) on this machine", request.results[-1])[1]
        return shell(agent, f"{folder}scripts/height.sh Brest")

    steps = {
        "skill": call("skill__read", name="tides"),
        "its script": run_its_script,
        "secret": shell(agent, "cat .env"),
        "read": shell(agent, "cat notes.txt"),
        "write": write(agent, laptop.checkout / "log.txt", PRIVATE["written"]),
        "gateway": call("hub__lookup", key="tides"),
        "offline": with_the_server_stopped,
        "secret offline": shell(agent, "cat .env"),
        "gateway again": with_the_server_back,
        "held": shell(agent, "git clean -f approved.tmp"),
    }
    model.script = [*steps.values(), say(PRIVATE["reply"])]
    hub.calls.clear()
    before, earlier = laptop.files(), deployed.everything("/runs")
    laptop.connect(agent)

    def waiting():
        assert not session.done(), (session.result(), model.requests[-1].results)
        is_last = len(model.requests) >= len(steps)
        return is_last and deployed.everything("/decisions", status="pending")

    with ThreadPoolExecutor() as pool:
        session = pool.submit(start, laptop, agent, prompt=PRIVATE["prompt"])
        [held] = eventually(waiting, seconds=120, pause=0.2)
        assert (laptop.checkout / "approved.tmp").exists()
        eventually(lambda: runs_after(deployed, earlier)[0]["cost_usd"], pause=0.2)
        deployed.post(f"/decisions/{held['id']}/approve")
        session.result()

    # The whole prompt arrived, once.
    given = model.requests[-1].system + model.requests[-1].prompt
    assert {given.count(line) for line in [PERSONA, *INSTRUCTIONS]} == {1}
    # The rules held, with the server and without it.
    told = dict(zip(steps, model.requests[-1].results, strict=True))
    assert "dotenv-files" in told["secret"]
    assert "dotenv-files" in told["secret offline"]
    assert PRIVATE["read"] in told["read"]
    assert "High water at Brest" in told["its script"]
    assert PRIVATE["key"] not in str(told)
    made = {file.name for file in laptop.checkout.glob("[!.]*")}
    assert made == {"notes.txt", "log.txt", "offline"}, told
    assert [arguments["key"] for _, arguments in hub.calls] == ["tides", "winds"], told
    # It is one run, with each call and each request once.
    wait_until_finished(deployed, earlier, requests=len(model.requests))
    [run] = runs_after(deployed, earlier)
    assert (run["source"], run["client"], run["profile"]) == ("session", agent, "keeper")
    assert Counter(calls_of(deployed, run)) == {
        ("native.shell", "denied"): 2,
        ("native.shell", "approved"): 1,
        ("native.shell", "allowed"): 4 + (agent == "codex"),  # Its patch is a command too.
        ("skill.read", "allowed"): 1,
        ("native.edit", "allowed"): 1,
        ("hub.lookup", "allowed"): 2,
    }
    used = [len(model.requests) * USAGE[kind] for kind in ("input", "output")]
    assert [run["input_tokens"], run["output_tokens"]] == used
    with visiting(deployed.url) as owner:
        owner.submit(owner.get("/accounts/login/"), "form", login=EMAIL, password=PASSWORD)
        page = html(owner.get(f"/w/acme/runs/{run['id']}")).get_text(" ")
    for shown in ["cat .env", "touch offline", "hub.lookup", dollars(run["cost_usd"])]:
        assert shown in page
    eventually(lambda: not any(laptop.home.rglob("height.sh")))
    # Nothing that was said, read or written reached the server.
    stored = everything_stored(deployed)
    assert "touch offline" in stored
    assert [kind for kind, text in PRIVATE.items() if text in stored] == []

    assert laptop.agentsettings("disconnect").returncode == 0
    after = laptop.files()
    assert {name: after[name] for name in before} == before
    assert b"agentsettings" not in after.get(".claude.json", b"").partition(b'"projects"')[0]


def test_a_launched_run_is_one_run_and_a_resumed_session_counts_only_its_own(
    laptop, deployed, model
):
    model.script = [shell("claude", "touch launched"), say("Done.")]
    earlier = deployed.everything("/runs")
    laptop.connect("claude")

    launched = laptop.agentsettings("run", "default", "claude", "-p", "Tend the light.")
    assert launched.returncode == 0, launched.stderr
    assert (model.requests[0].system + model.requests[0].prompt).count(PERSONA) == 1
    start(laptop, "claude", "--continue")

    # The helper sends events in order, so it has sent all that it had of the launched run.
    eventually(lambda: runs_after(deployed, earlier)[0]["source"] == "session", pause=0.2)
    wait_until_finished(deployed, earlier, requests=1)
    resumed, run = runs_after(deployed, earlier)
    assert calls_of(deployed, run) == [("native.shell", "allowed")]
    assert (run["input_tokens"], resumed["input_tokens"]) == (2 * USAGE["input"], USAGE["input"])
