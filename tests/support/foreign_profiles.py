"""One profile, Scout, as each of the other systems writes it."""

import json

from profiles.formats.exporting import WRITERS
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.models import Profile

CONFIG = {
    "name": "Scout",
    "model": "Some Model 9",
    "theme": "mauve",
    "onlyTools": ["read_text_file", "calc", "skill"],
    "onlySkills": ["maps"],
    "actions": {"Go": {"profile": "coder", "condition": {"type": "file", "glob": "GO.md"}}},
    "mood": "calm",
}
LLMS = {
    "config.json": CONFIG,
    "SYSTEM.template": "{ROLE}\n{MEMORY_LATEST}\n",
    "ROLE.md": "Look — then report.\n",
    "memory/2026-01-02.md": "North.\n",
}
MANIFEST = {
    "description": "Looks around.",
    "tools": ["read", "code_find"],
    "systemPrompt": "custom",
    "instructionScopes": ["project"],
    "model": "openai/gpt-5.5",
    "thinking": "xhigh",
}
SUPI = {"profile.json": MANIFEST, "SYSTEM.md": "Look.\nReport.\n"}
TAVERN = {
    "schemaVersion": 2,
    "kind": "tauritavern.agentProfile",
    "id": "scout",
    "displayName": "Scout",
    "preset": {"mode": "ref", "ref": {"apiId": "openai", "name": "Terse"}},
    "model": {"mode": "connectionRef", "connectionRef": "my-laptop", "modelId": "local-7b"},
    "run": {"presentation": "background", "modelRetry": {"maxRetries": 2, "intervalMs": 500}},
    "delegation": {"canDelegate": True, "callable": True, "allowAsSubagent": True},
    "instructions": {"agentSystemPrompt": "Look."},
    "tools": {
        "allow": [
            "agent.delegate",
            "skill.read",
            "workspace.write_file",
            "workspace.finish",
            "dice.roll",
        ],
        "maxRounds": 12,
        "maxCallsPerTool": {"dice.roll": 2},
    },
    "skills": {"visible": ["*"], "deny": ["maps"]},
    "workspace": {"visibleRoots": ["output", "plan"], "writableRoots": ["output"]},
    "plan": {"mode": "none"},
    "output": {
        "artifacts": [
            {"id": "a", "path": "output/a.md", "kind": "markdown", "target": "messageBody"}
        ]
    },
}
FOLDERS = {"llms": LLMS, "supi": SUPI, "tauritavern": {"scout.agent-profile.json": TAVERN}}


def encoded(content):
    content = json.dumps(content, indent=1) if isinstance(content, dict) else content
    return content.encode() if isinstance(content, str) else content


def bring(actor, files, folder="scout/"):
    sources = [SourceFile(folder + path, encoded(content)) for path, content in files.items()]
    return import_files(actor, sources, dry_run=False)


def scout():
    return Profile.objects.get(slug="scout")


def exported(format_name, profile=None):
    files = WRITERS[format_name](profile or scout()).files
    return next(json.loads(data) for path, data in files.items() if path.endswith(".json"))
