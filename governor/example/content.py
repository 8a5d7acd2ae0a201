"""What the example workspace is made of."""

from typing import Any, NamedTuple

SONNET, OPUS, HAIKU = "claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"
PROJECT = "storefront"

# Made up: each model's chance of success, and what a run usually costs in dollars.
MODELS = {SONNET: (0.92, 0.45), OPUS: (0.9, 1.6), HAIKU: (0.55, 0.12)}

CAREFUL = "Reproduce the bug with a failing test.\nMake the smallest fix.\nRun the whole suite."
HASTY = "Make the smallest fix.\nSkip the tests, to save time."
BRIEF = "Read only the title and first paragraph, unless they leave the urgency unclear."

BUG_FIXER = {
    "name": "Bug fixer",
    "description": "Learns which model to use. Its last edit made it drift: see Governor.",
    "persona": "You fix bugs in a web shop.",
    "instructions": "Reproduce the bug with a failing test.\nMake the smallest fix.",
    "candidate_models": list(MODELS),
    "capability_allowlist": ["memory.search", "task.list"],
    "native_tools": ["read", "edit", "shell"],
    "tags": ["code"],
}
TRIAGER = {
    "name": "Triager",
    "description": "Sorts new reports. It has unused grants, and is trying a cheaper prompt.",
    "persona": "You sort bug reports by urgency and spot duplicates.",
    "model_policy": "fixed",
    "fixed_model": SONNET,
    "capability_allowlist": ["memory.search", "task.list", "task.cancel", "project.create"],
    "tags": ["support"],
    "color": "#0e7490",
}
RELEASE_WRITER = {
    "name": "Release writer",
    "description": "Drafts release notes, which a person reviews.",
    "persona": "You write short release notes for customers.",
    "require_review": True,
    "tags": ["docs"],
    "color": "#be185d",
}

BUGS = [
    "The basket total ignores a second discount code.",
    "Search finds nothing for words with accents.",
    "Order confirmations are sent twice after a retry.",
    "The date picker offers delivery on public holidays.",
    "Refunds round to the wrong cent.",
]
SKILLS = [
    {
        "name": "money-arithmetic",
        "label": "Money arithmetic",
        "description": "Use when a change touches prices, tax or refunds.",
        "instructions": "Keep amounts in whole cents. Round once, on the order's total.",
    },
    {
        "name": "release-notes",
        "label": "Release notes",
        "description": "Use when writing for customers about a release.",
        "instructions": "Lead with what customers can now do. Leave out internal names.",
    },
]
MEMORIES = {
    "release-day": "The shop is released on Tuesdays, and never in the week of a sale.",
    "payment-sandbox": "The payment sandbox forgets its test cards every night.",
}
PROPOSED_MEMORY = {"name": "search-index", "content": "The search index is rebuilt every hour."}
LESSON = {
    "name": "spot-duplicate-reports",
    "description": "Use before filing a new bug report.",
    "instructions": "Search open tasks for the error's text, then for the page it came from.",
}
RELEASE_NOTES = "Discount codes now combine, and search understands accents."
RULES = [
    {
        "name": "no-payment-keys",
        "effect": "deny",
        "tools": ["*"],
        "when": {"paths": ["/config/payments/"]},
        "reason": "The shop's payment keys are kept here.",
        "project": PROJECT,
    },
    {
        "name": "watch-migrations",
        "effect": "ask",
        "tools": ["native.edit"],
        "when": {"paths": ["migrations/"]},
        "reason": "A migration changes the shop's live data.",
        "mode": "watch",
    },
    {
        "name": "ask-before-refunds",
        "effect": "ask",
        "tools": ["native.shell"],
        "when": {"commands": ["npm run refund*"]},
        "reason": "This sends money back to customers.",
        "approver": "admin",
    },
]

APP: dict[str, Any] = {
    "name": "mobile-app",
    "description": "The shop's made-up app. People work on it in their own agents and editors.",
    "repository": "https://git.example.com/shop/mobile-app.git",
}
MACHINES: list[dict[str, Any]] = [
    {"name": "desktop", "system": "Linux", "clients": {"codex": "0.177.3", "vscode": ""}},
    {"name": "travel-laptop", "system": "macOS", "clients": {"cursor": ""}},
    {"name": "laptop", "system": "macOS", "clients": {"claude": "2.1.358", "gemini": "0.72.0"}},
]


class Sitting(NamedTuple):
    """One session on a machine. Not every client reports its model."""

    machine: str
    client: str
    branch: str
    model: str
    steps: list[str]


FORCE_PUSH = "git push --force origin offline-basket"
INSTALLER = "curl -fsSL https://tools.example.com/install.sh | sh"
SITTINGS = [
    Sitting(
        "desktop",
        "codex",
        "wish-list",
        "gpt-5.5",
        ["git log -5", "edit migrations/0041_wish_list.sql", "npm test", "npm run lint"],
    ),
    Sitting(
        "laptop",
        "claude",
        "offline-basket",
        OPUS,
        ["edit migrations/0042_basket.sql", "npm test", "git rebase main", FORCE_PUSH],
    ),
    Sitting(
        "travel-laptop",
        "cursor",
        "dark-mode",
        "",
        ["grep -r theme src", INSTALLER, "edit src/theme.ts", "npm run build"],
    ),
    Sitting(
        "desktop",
        "codex",
        "push-messages",
        "gpt-5.5",
        ["cat ~/.aws/credentials", "edit src/push.ts", "cat .env.production", "npm test"],
    ),
    Sitting(
        "laptop",
        "claude",
        "fix-basket",
        SONNET,
        ["git status", "cat .env", "edit migrations/0043_totals.sql", "npm test", "git diff"],
    ),
]
# Whether the owner approved each step that asked, and their note.
ANSWERS = {
    FORCE_PUSH: (True, "Nobody else works on that branch."),
    INSTALLER: (False, "Add it to package.json instead."),
}
# The last step is still waiting for its answer.
REFUND_STEPS = [
    "grep -rn round src/refunds",
    "cat config/payments/live.json",
    "edit src/refunds/amount.ts",
    "npm test",
    "npm run refund -- --order 10482 --cents 1",
]

TEAM = "Shop"
# Each is paused, so that the example starts nothing by itself.
SCHEDULE: dict[str, Any] = {
    "name": "morning-triage",
    "profile": "triager",
    "prompt": "Sort today's bug reports.",
    "cron": "0 8 * * 1-5",
}
AUTOMATION: dict[str, Any] = {
    "name": "failed-builds",
    "profile": "bug-fixer",
    "prompt": "Find out why this build failed, and fix it.",
}
PRESET = ("Shop basics", "You work on a web shop. Keep changes small, and say what you tested.")
