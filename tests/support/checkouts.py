"""A repository as a team keeps it, to import whole by command, zip and folder picker."""

import json

from capabilities.models import Skill

DOCUMENT = "---\nname: {}\ndescription: Helps\n{}---\nText"
CLIENTS = [".agents", ".claude", ".codex", ".cursor", ".github"]
PRIVATE = "not for the server"
SKILL = {
    "SKILL.md": DOCUMENT.format("triage", ""),
    "scripts/run.py": "print()",
    "assets/form.zip": "not opened",
    "AGENTS.md": "Only for this skill.",
}
FILES = {
    ".git/HEAD": PRIVATE,
    ".gitignore": "dist/\n.claude/\n*.log\n",
    ".env": PRIVATE,
    "CLAUDE.md": "Be brief.\n@docs/style.md",
    "docs/style.md": "Use tabs.",
    "docs/intro.md": f"---\ntitle: Intro\ndescription: {PRIVATE}\n---\nText",
    "config.json": json.dumps({"name": PRIVATE}),
    "package.json": json.dumps({"name": PRIVATE, "config": {"command": "make"}}),
    ".mcp.json": json.dumps({"mcpServers": {"hub": {"command": "hub"}}}),
    ".claude/settings.json": json.dumps({"permissions": {"deny": ["Bash(rm:*)"]}}),
    ".claude/agents/reviewer.md": DOCUMENT.format("reviewer", "tools: Read, Bash\n"),
    ".cursor/agents/reviewer.md": DOCUMENT.format("reviewer", "readonly: true\n"),
    ".claude/commands/ship.md": f"Ship. {PRIVATE}",
    ".agents/skills/triage/.env": PRIVATE,
    **{f"{c}/skills/triage/{path}": text for c in CLIENTS for path, text in SKILL.items()},
    **{f"src/module{number}.py": PRIVATE for number in range(40)},
    **{f"{f}/agents/a.md": DOCUMENT.format("a", "") for f in ("node_modules", "vendor", "dist")},
}
ARRIVES = {
    "skill": ["triage"],
    "preset": ["shop/CLAUDE.md"],
    "mcp": ["hub"],
    "rule": ["shop-deny"],
    "profile": ["reviewer"],
}


def write_files(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def assert_arrived(workspace):
    assert workspace.presets.get(name="shop/CLAUDE.md").text == "Be brief.\nUse tabs."
    bundled = Skill.objects.get(workspace=workspace, name="triage").files.values_list(
        "path", flat=True
    )
    assert {*bundled, "SKILL.md"} == SKILL.keys()
    own = workspace.profiles.filter(built_in=False)
    assert list(own.values_list("slug", "native_tools")) == [("reviewer", ["read", "shell"])]
    assert workspace.rules.filter(name="shop-deny-shell-commands").exists()
