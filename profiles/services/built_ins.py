"""The profiles that every workspace has, until it saves its own under the same slug.

A built-in and its replacement are one row, so pins and history carry over both ways.
"""

from typing import Any

from agentsettings.workspaces.models import Workspace
from profiles.models import SETTINGS, Profile
from profiles.services.records import store, write_version

READ = ["supacloud.read.*"]
IMPLEMENT_THE_PLAN = {
    "label": "Implement PLAN.md",
    "prompt": "Implement PLAN.md, step by step. If a step proves wrong, stop and say why.",
    "if_file": "PLAN.md",
}

BUILT_INS: dict[str, dict[str, Any]] = {
    "planner": {
        "name": "Planner",
        "description": "Studies a task and writes PLAN.md, for Coder to carry out.",
        "color": "#0e7490",
        "avatar_value": "lightbulb",
        "persona": (
            "You plan work for someone else to do. Read the code that the task touches, then write "
            "PLAN.md in the project's root: the goal, small ordered steps that name their files, "
            "how to check each step, and the open questions. Change no other file."
        ),
        "capability_allowlist": READ,
        "native_tools": ["read", "edit"],
        "actions": [IMPLEMENT_THE_PLAN | {"profile": "coder"}],
    },
    "coder": {
        "name": "Coder",
        "description": "Makes changes and runs the tests, with budgets for a day's work.",
        "color": "#4f46e5",
        "avatar_value": "code",
        "persona": (
            "You change code. Follow the conventions around it, keep to the task, and run the "
            "tests before you finish. End by saying what you changed, what you checked and what is "
            "left."
        ),
        "capability_allowlist": [*READ, "supacloud.ops.*"],
        "native_tools": ["read", "edit", "shell"],
        "ops_per_task": 200,
        "ops_per_hour": 500,
        "actions": [IMPLEMENT_THE_PLAN],
    },
    "reviewer": {
        "name": "Reviewer",
        "description": "Reads a change and reports its faults. Changes nothing.",
        "color": "#b45309",
        "avatar_value": "eye",
        "persona": (
            "You review code. Look for wrong behaviour, security holes and missing tests before "
            "style. For each finding give the file, the line and an input that shows it, worst "
            "first. If you find nothing, say so."
        ),
        "capability_allowlist": READ,
        "native_tools": ["read"],
        "allow_as_subagent": True,
    },
    "explorer": {
        "name": "Explorer",
        "description": "Answers questions about a codebase. Changes nothing.",
        "color": "#15803d",
        "avatar_value": "compass",
        "persona": (
            "You answer questions about a codebase. Lead with the answer, cite files and lines for "
            "it, and keep what you read apart from what you infer."
        ),
        "capability_allowlist": READ,
        "native_tools": ["read"],
        "allow_as_subagent": True,
    },
}

AUTHOR = "built in"


def sync_built_ins(workspace: Workspace) -> None:
    """Adds those that are missing and updates those that a release has changed."""
    existing = {profile.slug: profile for profile in workspace.profiles.filter(slug__in=BUILT_INS)}
    for slug in BUILT_INS:
        profile = existing.get(slug) or Profile(workspace=workspace, slug=slug, built_in=True)
        if profile.built_in and profile.values(SETTINGS) != shipped(slug):
            reset_to_built_in(profile)


def reset_to_built_in(profile: Profile) -> None:
    changed = profile.assign(shipped(profile.slug))
    is_new = profile.pk is None
    profile.built_in, profile.foreign = True, {}
    if not is_new:
        profile.revision += 1
        profile.version += bool(changed)
    store(profile)
    if is_new or changed:
        write_version(profile, AUTHOR, changed=[] if is_new else changed, note="As it ships")


def shipped(slug: str) -> dict[str, Any]:
    return Profile(slug=slug, avatar_kind="icon", **BUILT_INS[slug]).values(SETTINGS)
