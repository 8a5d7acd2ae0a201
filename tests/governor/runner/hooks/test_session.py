"""What each CLI's payloads come to, on a real checkout, and the answers that it is given."""

import json
import subprocess

import pytest

from governor.runner.agents import ADAPTERS
from governor.runner.hooks import machine as machines
from governor.runner.hooks.machine import RealMachine
from governor.runner.hooks.session import Session

AGENTS = ["claude", "codex", "gemini", "qwen"]
SHELLS = dict.fromkeys(AGENTS, "run_shell_command") | {"claude": "Bash", "codex": "Bash"}
GATEWAY = "http://127.0.0.1:1/mcp"
TOKEN = "ghp" + "_" + "a1B2" * 9
SWAP = {"old_string": "a", "new_string": "b"}
PATCH = """*** Begin Patch
*** Add File: new
+*** Delete File: only-text
  *** Update File: sub/old\r
*** Move to: ../moved
*** Delete File: link
*** End Patch"""


@pytest.fixture
def checkout(tmp_path):
    (checkout := tmp_path.resolve() / "repo").joinpath("sub").mkdir(parents=True)
    for name in (".env", "sub/a.py", "sub/.hidden.py"):
        (checkout / name).touch()
    (checkout / "link").symlink_to(".env")
    return checkout


class Cli:
    """Sends payloads as that CLI would. The judge gives one answer, and keeps the questions."""

    def __init__(self, agent, checkout, effect="allow", *, can_prompt=True):
        def judge(question, keep_alive):
            self.questions.append(question)
            return {"effect": effect, "reason": "Because."}

        self.dialect, self.checkout, self.questions = ADAPTERS[agent].dialect, checkout, []
        machine = RealMachine.around(checkout)
        self.session = Session(self.dialect, machine, judge, {"gw": GATEWAY}, can_prompt)

    def before(self, tool, given, **more):
        payload = {"tool_name": tool, "tool_input": given, "cwd": str(self.checkout)}
        return self.session.respond({"hook_event_name": self.dialect.before} | payload | more, None)

    def after(self, tool, given, result):
        return self.before(tool, given, hook_event_name=self.dialect.after, tool_response=result)

    def reached(self):
        """The last question's paths, from the checkout, and its hosts."""
        footprint = self.questions[-1]["footprint"]
        named = [each for key in ("reads", "writes", "hosts") for each in footprint.get(key, [])]
        return {
            each.replace(f"{self.checkout}/", "").replace(str(self.checkout.parent), "..")
            for each in named
        }


@pytest.mark.parametrize(
    ("agent", "tool", "given", "judged_as", "reached"),
    [
        ("claude", "Read", {"file_path": "link"}, "read", {"link", ".env"}),
        ("claude", "Glob", {"pattern": "../keys/**/*.pem"}, "read", {"../keys"}),
        ("claude", "Glob", {"pattern": "*.py", "path": "sub"}, "read", {"sub/"}),
        ("claude", "Grep", {"pattern": "x", "glob": ".en?"}, "read", {"", ".en?", ".env"}),
        ("claude", "Grep", {"pattern": "x", "path": ".env "}, "read", {".env ", ".env"}),
        ("claude", "Write", {"file_path": "new", "content": "text"}, "edit", {"new"}),
        ("claude", "Edit", {"file_path": "link", **SWAP}, "edit", {"link", ".env"}),
        ("claude", "NotebookEdit", {"notebook_path": "a.ipynb"}, "edit", {"a.ipynb"}),
        ("claude", "WebFetch", {"url": "https://A.example/x"}, "web", {"a.example"}),
        ("claude", "WebSearch", {"query": "gannets"}, "web", set()),
        ("claude", "Agent", {"prompt": "text"}, "other", set()),
        (
            "codex",
            "apply_patch",
            {"command": PATCH},
            "edit",
            {"new", "sub/old", "../moved", "link", ".env"},
        ),
        ("codex", "view_image", {"path": "a.png"}, "read", {"a.png"}),
        (
            "gemini",
            "run_shell_command",
            {"command": "cat ../.env", "dir_path": "sub"},
            "shell",
            {".env"},
        ),
        ("gemini", "read_file", {"file_path": "@%2eenv"}, "read", {"@%2eenv", "%2eenv", ".env"}),
        (
            "gemini",
            "read_many_files",
            {"include": ["b", "sub/*"]},
            "read",
            {"b", "sub/*", "sub/a.py"},
        ),
        ("gemini", "list_directory", {"dir_path": "sub"}, "read", {"sub/"}),
        (
            "gemini",
            "grep_search",
            {"pattern": "x", "include_pattern": ".env"},
            "read",
            {"", ".env"},
        ),
        ("gemini", "read_file", {"file_path": "@/b"}, "read", {"@/b", "b"}),
        ("gemini", "replace", {"file_path": "sub/a.py", **SWAP}, "edit", {"sub/a.py"}),
        ("gemini", "replace", {"file_path": "b", **SWAP, "old_string": ""}, "edit", {"b"}),
        (
            "gemini",
            "web_fetch",
            {"prompt": "Set https://a.example by\nhttp://b.example"},
            "web",
            {"a.example", "b.example"},
        ),
        ("qwen", "monitor", {"command": "tail -f a.py", "directory": "sub"}, "shell", {"sub/a.py"}),
        ("qwen", "zoom_image", {"file_path": "a\\ b"}, "read", {"a\\ b", "a b"}),
        ("qwen", "notebook_edit", {"notebook_path": "a.ipynb"}, "edit", {"a.ipynb"}),
        ("qwen", "web_fetch", {"url": "https://a.example"}, "web", {"a.example"}),
        ("qwen", "added_next_year", {"content": "text"}, "other", set()),
    ],
)
def test_a_call_is_put_in_the_rules_words(checkout, agent, tool, given, judged_as, reached):
    cli = Cli(agent, checkout)

    assert cli.before(tool, given) == {}

    [question] = cli.questions
    assert (question["tool"], cli.reached()) == (f"native.{judged_as}", reached)
    assert "text" not in json.dumps(question["arguments"]).replace("only-text", "")


def test_whoever_approves_sees_the_change_and_the_folder(checkout):
    cli = Cli("claude", checkout)

    cli.before("Edit", {"file_path": "a", **SWAP})
    cli.before("Write", {"file_path": "a", "content": "x" * 21_000})
    cli.before("Bash", {"command": "ls"}, cwd=str(checkout / "sub"))

    swap, long, command = cli.questions
    assert swap["change"] == "-a\n+b"
    assert long["change"].endswith("x\n… and 1,000 more characters.")
    assert command["arguments"] == {"command": "ls", "directory": f"{checkout}/sub"}


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("given", [{}, {"command": None}, "ls", None])
def test_a_call_that_is_not_understood_never_passes_unjudged(checkout, agent, given):
    cli = Cli(agent, checkout)

    reply = cli.before(SHELLS[agent], given)

    assert '"deny"' in json.dumps(reply) or cli.questions[0]["footprint"]["doubts"]


@pytest.mark.parametrize(("can_prompt", "decision"), [(True, "ask"), (False, "deny")])
def test_only_a_cli_that_can_prompt_is_told_to(checkout, can_prompt, decision):
    reply = Cli("codex", checkout, "ask", can_prompt=can_prompt).before("Bash", {"command": "ls"})

    assert reply["hookSpecificOutput"]["permissionDecision"] == decision


def in_claude(server, source):
    return {"mcp_server": {"name": server, "source": source}}


def in_gemini(server, url):
    return {"mcp_context": {"server_name": server, "tool_name": "find", "url": url}}


@pytest.mark.parametrize(
    ("agent", "tool", "more", "judged_as"),
    [
        ("claude", "mcp__gw__hub__find", in_claude("gw", "dynamic"), []),
        ("claude", "mcp__gw__hub__find", in_claude("gw__hub", "dynamic"), ["outside.gw__hub.find"]),
        ("claude", "mcp__gw__find", in_claude("gw", "project"), ["outside.gw.find"]),
        ("codex", "mcp__gw__hub__find", {}, []),
        ("codex", "mcp__gw2__find", {}, ["outside.gw2.find"]),
        ("qwen", "mcp__my.db__find", {}, ["outside.my_db.find"]),
        ("gemini", "mcp_gw_find", in_gemini("gw", GATEWAY), []),
        ("gemini", "mcp_gw_find", in_gemini("gw", None), ["outside.gw.find"]),
        ("gemini", "mcp_gw_x_find", in_gemini("gw_x", GATEWAY), ["outside.gw_x.find"]),
        ("gemini", "mcp_gw_find", {}, ["native.other"]),
    ],
)
def test_only_our_own_servers_are_left_to_the_gateway(checkout, agent, tool, more, judged_as):
    cli = Cli(agent, checkout)

    cli.before(tool, {}, **more)

    assert [question["tool"] for question in cli.questions] == judged_as


def test_a_result_loses_its_credentials_and_nothing_else(checkout):
    cli, command = Cli("claude", checkout), {"command": "ls"}

    assert cli.after("Bash", command, {"stdout": 'password = "from-the-tests"'}) == {}
    masked = cli.after("Bash", command, {"stdout": f"a {TOKEN} b", "interrupted": False})

    output = masked["hookSpecificOutput"]["updatedToolOutput"]
    assert output == {"stdout": "a [redacted] b", "interrupted": False}


@pytest.mark.parametrize(
    ("agent", "tool", "image"),
    [
        ("claude", "Read", {"type": "image", "file": {"base64": f"ab/{TOKEN}/cd"}}),
        ("gemini", "read_file", {"llmContent": {"inlineData": {"data": f"ab/{TOKEN}/cd"}}}),
        ("qwen", "read_file", {"llmContent": [{"inlineData": {"data": f"ab/{TOKEN}/cd"}}]}),
    ],
)
def test_an_image_is_not_spoilt_for_looking_like_a_token(checkout, agent, tool, image):
    assert Cli(agent, checkout).after(tool, {"file_path": "a.png"}, image) == {}


def test_gemini_is_not_left_to_guess_which_file_an_edit_means(checkout):
    reply = Cli("gemini", checkout).before("replace", {"file_path": "a.py", **SWAP})

    assert reply == {"decision": "deny", "reason": "There is no file a.py."}


@pytest.mark.parametrize(
    "found",
    [
        ".env:1:KEY=private",
        ".env-1-KEY=private",
        ".env-KEY=private: a-b",
        "---\nFile: .env\nL1: KEY=private",
    ],
)
def test_the_files_that_a_search_quotes_are_judged(checkout, found):
    cli = Cli("qwen", checkout, "deny")

    reply = cli.after("grep_search", {"pattern": "KEY"}, {"llmContent": f"Found: 1\n{found}"})

    assert cli.reached() == {".env"}
    assert "Because." in reply["stopReason"]
    assert "private" not in reply["stopReason"]


def test_a_file_is_not_taken_for_one_whose_name_it_starts_with(checkout):
    (checkout / ".env-sample").touch()
    cli, found = Cli("claude", checkout), {"content": ".env-sample-1-KEY=", "filenames": ["link"]}

    cli.after("Grep", {"pattern": "KEY"}, found)

    assert cli.reached() == {".env-sample"}


@pytest.mark.parametrize(
    ("prompt", "reached"),
    [
        ("Look at @.env.", {".env"}),
        ('@"sub/a.py" and (@link#L1-2)', {"sub/a.py", "link", ".env"}),
        ("Mail ann@.env about the @property decorator", None),
    ],
)
def test_a_file_that_a_prompt_would_attach_is_judged(checkout, prompt, reached):
    cli = Cli("claude", checkout, "deny")

    reply = cli.before(None, None, hook_event_name=cli.dialect.prompt, prompt=prompt)

    assert reply == ({"decision": "block", "reason": "Because."} if reached else {})
    assert (cli.reached() if cli.questions else None) == reached


def test_globs_match_as_in_a_shell_within_a_bound(checkout, monkeypatch):
    def expand(pattern):
        found = RealMachine().expand(f"{checkout}/{pattern}")
        return found and [path.removeprefix(f"{checkout}/") for path in found]

    assert expand("*/*.py") == ["sub/a.py"]
    assert expand(".e[^x]v") == [".env"]
    assert expand("s*/../link") == ["sub/../link"]
    assert expand("*/missing") == []
    assert expand(".[[:alpha:]]nv") is None
    monkeypatch.setattr(machines, "MAX_GLOB_ENTRIES", 3)
    assert expand("*") is None


def test_a_variable_is_known_only_if_it_is_set(monkeypatch):
    monkeypatch.setenv("TMPDIR", "/tmp")
    assert RealMachine().variable("TMPDIR") == "/tmp"
    monkeypatch.delenv("TMPDIR")
    assert RealMachine().variable("TMPDIR") is None


def test_git_is_asked_where_a_push_would_go(checkout, monkeypatch):
    def git(*arguments):
        subprocess.run(["git", "-C", checkout, *arguments], check=True, capture_output=True)

    monkeypatch.setenv("HOME", str(checkout.parent))
    machine, folder = RealMachine(), f"{checkout}/sub"
    git("init", "--initial-branch=Fix/it")
    for name in ("core.fsmonitor", "core.pager", "pager.config"):
        git("config", name, f"touch {checkout}/ran")
    assert machine.push_destination(folder) == ("origin", "Fix/it")

    git("config", "branch.Fix/it.remote", "up")
    git("config", "branch.Fix/it.merge", "refs/heads/trunk")
    git("config", "push.default", "upstream")
    git("symbolic-ref", "refs/remotes/up/HEAD", "refs/remotes/up/trunk")
    assert machine.push_destination(folder) == ("up", "trunk")
    assert machine.default_branches(folder, "up") == {"main", "master", "trunk"}

    git("config", "remote.up.push", "+refs/heads/*:refs/heads/*")
    assert machine.push_destination(folder) is None
    assert machine.current_branch(f"{checkout}/missing") is None
    assert not (checkout / "ran").exists()
