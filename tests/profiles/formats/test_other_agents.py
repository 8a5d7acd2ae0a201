"""The agents of Copilot, Cursor, Codex, Gemini, Qwen Code and OpenCode."""

import json

import pytest

from capabilities.models import McpServer
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.prompt.templates import instructions_of
from profiles.rules.explaining import explain
from profiles.selectors import get_profile
from profiles.services.library import model_update

URL = "https://hub.example/mcp"
COPILOT, GEMINI, QWEN = "scout.agent.md", ".gemini/agents/scout.md", ".qwen/agents/scout.md"
OPENCODE, CURSOR = ".opencode/agents/scout.md", ".cursor/agents/scout.md"
CODEX, ANYWHERE = ".codex/agents/scout.toml", "collection/agents/scout.md"
BASELINE, FLOOR = ["supacloud.*"], ["supacloud.*", "supacloud.read.*"]
ALL = "read edit shell web"
DENIES_PDF = {"denied_skills": ["pdf"]}


def bring(actor, files, **options):
    sources = [SourceFile(path, text.encode()) for path, text in files.items()]
    return import_files(actor, sources, **{"dry_run": False} | options)


def agent(path, keys):
    if path.endswith(".toml"):
        return {path: f'developer_instructions = "Look."\n{keys}'}
    return {path: f"---\ndescription: Looks\n{keys}\n---\nLook."}


def scout(actor):
    return get_profile(actor, slug="scout")


def stopped(actor, calls):
    """What the profile's own rules do to each call: `deny`, `ask`, or nothing."""
    own, found = {rule.name for rule in scout(actor).rules.all()}, {}
    for call in calls:
        native, _, subject = call.partition(" ")
        name = {"shell": "command", "web": "url", "search": "query"}.get(native, "path")
        tool = f"native.{'web' if native == 'search' else native}"
        verdict = explain(actor, scout(actor), None, tool, {name: subject}).verdict
        is_own = verdict.effect == "deny" or verdict.rule_name in own
        found[call] = verdict.effect if is_own else ""
    return found


@pytest.mark.parametrize(
    ("path", "keys", "natives", "allowlist", "lost"),
    [
        (COPILOT, "", ALL, FLOOR, ""),
        (COPILOT, "tools: []", "", BASELINE, ""),
        (COPILOT, "tools: [read, search, edit, execute, web, todo]", ALL, BASELINE, ""),
        (COPILOT, "tools: [codebase, editFiles, runCommands, runTests, fetch]", ALL, BASELINE, ""),
        (COPILOT, "tools: read/readFile, execute/runInTerminal", "read shell", BASELINE, ""),
        (COPILOT, "tools: [execute/runTests, edit/createFile]", "", BASELINE, "execute/runTests"),
        (COPILOT, "tools: [read/problems, vscode/runCommand]", "", BASELINE, "read/problems"),
        (COPILOT, "tools: [hub/get, Acme/Docs/*]", "", ["hub.get", "acme-docs.*"], ""),
        (COPILOT, "tools: [task/*, supacloud/full, '*/*']", "", BASELINE, "task/*"),
        (
            COPILOT,
            "tools: [Acme Docs/*, remote shell/run]",
            "",
            ["acme-docs.*", "remote-shell.run"],
            "",
        ),
        (COPILOT, "tools: [browser/execute, web/search, todo/view]", "", BASELINE, "web/search"),
        (COPILOT, "tools: [ms-python.python/install]", "", BASELINE, "ms-python"),
        (CODEX, "tools.web_search = false", "read edit shell", FLOOR, "features"),
        (CODEX, "tools.view_image = true", ALL, FLOOR, "features"),
        (OPENCODE, "permission: {'*': deny, grep: allow}", "", BASELINE, "grep"),
        (COPILOT, "tools: [web search]", "", BASELINE, "web search"),
        (COPILOT, "tools: read edit hub/get", "read edit", ["hub.get"], ""),
        (COPILOT, "tools: ['*', hub/put]", ALL, [*FLOOR, "hub.put"], ""),
        (COPILOT, "disallowedTools: run_shell_command", "read edit web", FLOOR, "no shell"),
        (ANYWHERE, "tools: Read Write, Grep instead of Bash", "read edit", BASELINE, "of Bash"),
        (ANYWHERE, "constraints: {forbidden_paths: [keys]}", ALL, FLOOR, "constraints"),
        (COPILOT, "target: github-copilot\ntools: [github/*]", "", BASELINE, "github/*"),
        (ANYWHERE, "tools: [search/codebase, edit/editFiles]", "read edit", BASELINE, ""),
        (".claude/agents/scout.md", "tools: Read, execute, hub/get", "read", BASELINE, ""),
        (ANYWHERE, "tools: Read, Grep, shell, TodoWrite", "read", BASELINE, ""),
        (ANYWHERE, "tools: Read, CronCreate", "read", BASELINE, "CronCreate"),
        (ANYWHERE, "disallowedTools: Edit, NotebookEdit", "read shell web", FLOOR, ""),
        (ANYWHERE, "hooks: {pre_task: echo}\nversion: 2", ALL, FLOOR, ""),
        (".claude/agents/scout.md", "tools: codebase", "", BASELINE, "codebase"),
        (COPILOT, "agents: [explorer]", ALL, FLOOR, "cannot delegate"),
        (ANYWHERE, "blocked_tools: Bash", ALL, FLOOR, "blocked_tools"),
        (ANYWHERE, "mcpServers: [hub, {name: docs}]", ALL, [*FLOOR, "hub.*", "docs.*"], ""),
        (CURSOR, "readonly: true\nis_background: true", "read web", FLOOR, "nor the shell"),
        (GEMINI, "tools: [read_file, replace, mcp_hub_get_it]", "read edit", ["hub.get_it"], ""),
        (GEMINI, "tools: [grep_search, mcp_*, docs__find]", "", ["docs.find"], "mcp_*"),
        (ANYWHERE, "tools: [run_shell_command, mcp_hub_*]", "shell", ["hub.*"], ""),
        (QWEN, "disallowedTools: [write_file, Shell]", "read web", FLOOR, ""),
        (QWEN, "approvalMode: plan\ntools: [read_file]", "read", BASELINE, ""),
        (OPENCODE, "permission: {bash: deny, question: deny}", "read edit web", FLOOR, ""),
        (OPENCODE, "permission: {edit: deny, write: allow}", "read web", FLOOR, "could write"),
        (OPENCODE, "permission: {read: allow, '*': deny}", "", BASELINE, ""),
        (OPENCODE, "permission: {'*': deny, hub_*: allow}", "", ["hub.*"], ""),
        (OPENCODE, "permission: {hub_*: allow, hub_drop: ask}", ALL, BASELINE, "hub_drop"),
        (OPENCODE, "permission: {grep: deny}", "edit shell web", FLOOR, "grep"),
        (OPENCODE, "tools: {bash: false}\npermission: allow", "read edit web", FLOOR, ""),
        (OPENCODE, "temperature: 0.1\nmode: subagent", ALL, FLOOR, "temperature"),
        (CODEX, 'web_search = "disabled"\nfeatures.shell_tool = false', "read edit", FLOOR, "feat"),
        (CODEX, "[mcp_servers.hub]\nenabled = false", ALL, BASELINE, "read tier"),
    ],
)
def test_tools_are_mapped_and_never_widened(owner, path, keys, natives, allowlist, lost):
    [item] = bring(owner, agent(path, keys))
    profile = scout(owner)
    assert (profile.native_tools, profile.capability_allowlist) == (natives.split(), allowlist)
    assert (profile.instructions, bool(item.losses)) == ("Look.", bool(lost))
    assert lost in " ".join(item.losses)


@pytest.mark.parametrize(
    "tools", ["All except Bash", "Read, no Bash", "['*', '!Bash']", "*, -Bash"]
)
def test_a_tool_named_as_an_exception_is_not_given(owner, tools):
    [item] = bring(owner, agent(ANYWHERE, f"tools: {tools}"))
    assert (item.status, "disallowedTools" in item.notes[0]) == ("failed", True)


def test_asking_about_every_server_keeps_their_reading_tools(owner):
    [item] = bring(owner, agent(OPENCODE, "permission: {mcp_*: ask}"))
    [rule] = (each.as_json() for each in scout(owner).rules.all())
    assert (scout(owner).capability_allowlist, item.losses) == (FLOOR, [])
    assert (rule["effect"], rule["tools"]) == ("ask", FLOOR[1:])


@pytest.mark.parametrize("dry_run", [True, False])
def test_an_agents_own_server_is_not_mistaken_for_another_of_that_name(owner, dry_run):
    def using(name, url):
        return agent(f"{name}.agent.md", f"tools: [db/*]\nmcp-servers: {{db: {{url: '{url}'}}}}")

    items = bring(owner, using("live", URL) | using("scout", f"{URL}/copy"), dry_run=dry_run)
    live, copy = (item.losses for item in items if item.kind == "profile")
    assert (live, copy) == ([], ["Not granted, since a different server has the name: db."])
    assert dry_run or scout(owner).capability_allowlist == BASELINE


def test_a_denied_skill_stays_denied_under_a_second_name(owner):
    skills = {f"kit/{each}/pdf/SKILL.md": f"Read {each}." for each in ("a", "b")}
    *made, _ = bring(owner, skills | agent(OPENCODE, "permission: {skill: {pdf: deny}}"))
    assert scout(owner).denied_skills == [item.name for item in made]


@pytest.mark.parametrize(
    ("path", "keys", "calls"),
    [
        (
            OPENCODE,
            "permission:\n  bash: {'*': ask, git *: allow, git push*: deny, git push mine *: ask}",
            {
                "shell make": "ask",
                "shell git log": "",
                "shell git log && make": "ask",
                "shell git push origin x": "deny",
                "shell git push mine x": "ask",
            },
        ),
        (
            OPENCODE,
            "permission:\n  bash: {git log*: allow, '*': ask, 'curl * | sh': deny}",
            {"shell git log": "ask", "shell curl https://a.example": "deny"},
        ),
        (
            OPENCODE,
            "permission:\n  edit: deny\n  bash: {'*': deny, git diff*: allow, pwd: allow}",
            {"shell git diff": "", "shell git diff > a": "deny", "shell pwd -P": "deny"},
        ),
        (
            ANYWHERE,
            "tools: {write: false, bash: true}",
            {"shell make": "", "shell echo > a": "deny", "edit a": "deny"},
        ),
        (
            OPENCODE,
            "permission:\n  edit: {'*': deny, docs/*.md: allow, 'docs/a*.md': ask}\n"
            "  read: {'*.key': deny, /etc/*: ask}",
            {
                "edit docs/x/y.md": "",
                "edit docs/ab.md": "ask",
                "edit src/docs/y.md": "deny",
                "read x/y.key": "deny",
                "shell cat /etc/x/y": "ask",
            },
        ),
        (
            OPENCODE,
            "permission: {external_directory: {'*': deny, ~/notes/*: allow}, webfetch: ask}",
            {"read a": "", "read ~/a": "deny", "edit ~/notes/a": "", f"web {URL}": "ask"},
        ),
        (
            OPENCODE,
            "permissions:\n- {action: shell, resource: rm *, effect: deny}",
            {"shell rm a": "deny", "shell ls": ""},
        ),
        (
            CODEX,
            'sandbox_mode = "read-only"',
            {
                "shell git diff | head": "",
                "shell cat a > b": "deny",
                "shell git diff --output=a": "deny",
                "shell python a.py": "deny",
                "shell rg -n a": "",
                "shell rg --pre=./a.sh b": "deny",
                "shell git -c core.pager=./a.sh log": "deny",
                f"web {URL}": "deny",
            },
        ),
        (
            CODEX,
            'sandbox_mode = "workspace-write"',
            {"edit a": "", "shell echo > ~/a": "deny", f"shell curl {URL}": "deny", "search a": ""},
        ),
        (CODEX, 'approval_policy = "untrusted"', {"shell ls": "", "shell make": "ask"}),
        (ANYWHERE, "disallowedTools: NotebookEdit", {"edit a.py": "", "edit a/b.ipynb": "deny"}),
        (COPILOT, "tools: [search]", {"read src/a": "", "read ~/a": "deny"}),
        (QWEN, "approvalMode: default", {"edit a": "ask", "shell ls": "ask", "read a": ""}),
        (
            ANYWHERE,
            "tools: Bash, WebSearch",
            {"search a": "", f"web {URL}": "deny", f"shell curl {URL}": ""},
        ),
    ],
)
def test_limits_become_the_profiles_own_rules(owner, path, keys, calls):
    bring(owner, agent(path, keys))
    assert stopped(owner, calls) == calls
    assert bring(owner, agent(path, keys))[0].status == "unchanged"


@pytest.mark.parametrize("keys", ["tools: Bash, WebSearch", "tools: Bash\npermissionMode: default"])
def test_those_rules_go_back_into_a_claude_file(owner, keys):
    bring(owner, agent(ANYWHERE, keys))
    [exported] = export(owner, "claude-agent", scout(owner)).files.values()
    assert f"\n{keys}\n" in exported.decode()


@pytest.mark.parametrize(
    ("path", "keys", "values"),
    [
        (COPILOT, "model: [GPT-2, Claude Opus 5.5 (copilot)]", {"fixed_model": "claude-opus-5-5"}),
        (COPILOT, "model: Claude Opus 4.5", {"fixed_model": "claude-opus-4-5"}),
        (COPILOT, "model: GPT-5.4 (copilot)", {"fixed_model": "gpt-5.4", "default_agent": "codex"}),
        (COPILOT, "model: claude-opus-4-5-mine", {"unmapped_model": "claude-opus-4-5-mine"}),
        (CURSOR, "model: claude-4.5-sonnet", {"fixed_model": "claude-sonnet-4-5"}),
        (GEMINI, "model: gemini-2.0-flash", {"unmapped_model": "gemini-2.0-flash"}),
        (
            CURSOR,
            "model: claude-opus-5[effort=low,context=300k]",
            {"fixed_model": "claude-opus-5", "reasoning_effort": "low"},
        ),
        (CURSOR, "model: fast", {"model_policy": "auto", "unmapped_model": ""}),
        (ANYWHERE, "model: claude-haiku-4-5-20251001", {"fixed_model": "claude-haiku-4-5"}),
        (
            GEMINI,
            "model: flash\nmax_turns: 5",
            {"fixed_model": "gemini-3.8-flash", "max_turns": 5, "timeout_minutes": 10},
        ),
        (QWEN, "runConfig: {max_turns: 7}", {"default_agent": "qwen", "max_turns": 7}),
        (
            CODEX,
            'model_reasoning_effort = "none"',
            {"default_agent": "codex", "reasoning_effort": "minimal"},
        ),
        (OPENCODE, "model: openrouter/z-ai/glm-5.4", {"default_agent": "openrouter"}),
        (OPENCODE, "permission: {skill: {'*': deny, pdf: allow}}", {"visible_skills": ["pdf"]}),
        (CODEX, 'skills.config = [{path = "/a/pdf/SKILL.md", enabled = false}]', DENIES_PDF),
        (OPENCODE, "permission: {skill: {pdf: deny}}", DENIES_PDF),
        (
            COPILOT,
            "handoffs:\n- {label: Build, agent: agent, prompt: Do it.}\n- {agent: Code Review}",
            {
                "actions": [
                    {"label": "Build", "prompt": "Do it.", "profile": "coder"},
                    {"label": "Code Review", "prompt": "Code Review", "profile": "code-review"},
                ]
            },
        ),
    ],
)
def test_settings_are_carried(owner, path, keys, values):
    bring(owner, agent(path, keys))
    assert scout(owner).values(values) == values


def test_a_long_prompt_arrives_whole_and_goes_back_whole(owner):
    prompt = " ".join(f"é{n} {{PART_1}}\n" for n in range(12_000)).strip()
    [item] = bring(owner, {COPILOT: prompt})
    assert (instructions_of(scout(owner)).text, item.losses) == (prompt, [])
    assert bring(owner, {COPILOT: prompt})[0].status == "unchanged"
    [exported] = export(owner, "claude-agent", scout(owner)).files.values()
    assert exported.decode().endswith(f"{prompt}\n")
    bring(owner, {COPILOT: "Look."})
    assert (scout(owner).fragments, scout(owner).instructions_are_template) == ({}, False)


def test_skills_to_preload_are_asked_for_once(owner):
    bring(owner, agent(ANYWHERE, "skills: [pdf, sql]"))
    [exported] = export(owner, "claude-agent", scout(owner)).files.values()
    bring(owner, {ANYWHERE: exported.decode()})
    assert scout(owner).instructions == "Look.\n\nBefore you start, read these skills: pdf, sql."


def test_it_delegates_only_if_kept_callable_and_only_as_its_file_says(owner):
    files = agent(COPILOT, "tools: [agent]\nagents: [Explorer]\ndisable-model-invocation: true")
    [item] = bring(owner, files)
    assert ("cannot delegate" in item.losses[0], scout(owner).can_delegate) == (True, False)
    bring(owner, files, keep_callable=True)
    assert (scout(owner).can_delegate, scout(owner).allow_as_subagent) == (True, False)
    refused = {
        slug: explain(owner, scout(owner), None, "agent.delegate", {"tasks": [{"profile": slug}]})
        for slug in ("explorer", "coder")
    }
    assert [each.verdict.effect == "deny" for each in refused.values()] == [False, True]


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_server_in_an_agents_file_arrives_and_is_granted_under_its_new_name(owner, dry_run):
    keys = """tools: [github/*, other/*]
mcp-servers:
  github:
    type: local
    command: hub
    tools: [get, find]
    env: {A: $COPILOT_MCP_A, B: COPILOT_MCP_B, C: "${{ vars.C }}", D: "${{ secrets.D }}"}"""
    server, profile = bring(owner, agent(COPILOT, keys), dry_run=dry_run)
    assert (server.kind, server.status, profile.kind) == ("mcp", "created", "profile")
    assert "enabled: C, COPILOT_MCP_A, COPILOT_MCP_B, D." in " ".join(server.notes)
    assert "matches github-imported.find, github-imported.get, other.* yet" in profile.notes[-1]


def test_a_codex_role_is_one_profile_with_its_file_and_its_configurations_limits(owner):
    configuration = """sandbox_mode = "read-only"
        [agents]
        max_threads = 4
        [agents.scout]
        description = "Looks"
        config_file = "agents/looker.toml"
        [agents.lost]
        config_file = "gone.toml"
    """
    role = agent(".codex/agents/looker.toml", f'[mcp_servers.hub]\nurl = "{URL}"')
    other = agent(".codex/agents/other.toml", 'api_key = "marker-51c0de"')
    items = bring(owner, role | other | {".codex/config.toml": configuration})
    statuses = {item.name: item.status for item in items}
    assert statuses == {"hub": "created", "scout": "created", "lost": "failed", "other": "created"}
    assert (scout(owner).instructions, scout(owner).description) == ("Look.", "Looks")
    assert scout(owner).capability_allowlist == [*FLOOR, "hub.*"]
    other = get_profile(owner, slug="other")
    assert ("edit" in other.native_tools, other.foreign) == (False, {})


def test_opencodes_configuration_gives_servers_and_agents_under_its_permissions(owner):
    command = {"command": ["npx", "hub", "{env:PORT}"], "environment": {"KEY": "{file:~/.hub}"}}
    configuration = {
        "mcp": {"my_hub": command | {"type": "local", "timeout": 9000}, "x": {"enabled": True}},
        "tools": {"my_hub*": False},
        "permission": {"webfetch": "deny"},
        "agent": {
            "scout": {"prompt": "{file:./scout.txt} Go.", "tools": {"my_hub_get": True}},
            "plan": {"description": "Plans"},
            "both": {"permission": {"bash": "deny"}},
            "build": {"model": "openai/gpt-5.5"},
            "lost": {"prompt": "{file:../../etc/passwd}"},
        },
    }
    files = {"opencode.jsonc": f"// Ours\n{json.dumps(configuration)}", "scout.txt": "Look.\n"}
    files |= agent(".opencode/agent/both.md", "") | agent(".opencode/agent/own.md", "")
    items = bring(owner, files)
    assert [(item.name, item.status) for item in items if item.status != "created"] == [
        ("build", "skipped"),
        ("lost", "failed"),
    ]
    assert McpServer.objects.get(name="my_hub").config == {
        "command": "npx",
        "args": ["hub", "${{ secrets.PORT }}"],
        "env": {"KEY": "${{ secrets.MY_HUB_HUB }}"},
    }
    assert scout(owner).instructions == "Look. Go."
    assert scout(owner).capability_allowlist == ["my_hub.get"]
    natives = [get_profile(owner, slug=slug).native_tools for slug in ("plan", "both", "own")]
    assert natives == [["read"], ["read", "edit"], ["read", "edit", "shell"]]


@pytest.mark.parametrize(
    ("path", "text", "status"),
    [
        (COPILOT, "Look.", "created"),
        (COPILOT, "\n", "skipped"),
        (COPILOT, "```chatagent\n---\ntools: []\n---\nLook.\n```\n", "created"),
        (COPILOT, "<!-- Ours -->\n---\ntools: []\n---\nLook.", "failed"),
        (COPILOT, "---\nmcp-servers: {hub: {token: a}\n---\n", "failed"),
        (GEMINI, "---\nname: scout\nkind: remote\n---\n", "skipped"),
        (CODEX, 'description = "a"\nsandbox_mode = "readonly"', "failed"),
        (CODEX, 'description = "a"\ndefault_permissions = "safe"', "failed"),
        (CODEX, "developer_instructions = [", "failed"),
        (".gemini/commands/scout.toml", 'description = "a"\nprompt = "Look."', "skipped"),
    ],
)
def test_an_odd_file_is_read_rightly_or_refused_once(owner, path, text, status):
    assert [item.status for item in bring(owner, {path: text})] == [status]
    if status == "created":
        assert scout(owner).instructions == "Look."
        assert scout(owner).native_tools == ([] if "tools" in text else ALL.split())


def test_an_older_model_joins_the_catalog_unless_an_admin_retired_it(owner):
    files = agent(ANYWHERE, "model: claude-sonnet-4-6")
    bring(owner, files, dry_run=True)
    assert not owner.workspace.catalog.exists()
    assert [bring(owner, files)[0].status for _ in range(2)] == ["created", "unchanged"]
    model_update(owner, "claude", "claude-sonnet-4-6", retired=True)
    bring(owner, files)
    assert scout(owner).unmapped_model == "claude-sonnet-4-6"
