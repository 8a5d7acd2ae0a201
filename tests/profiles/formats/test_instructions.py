"""Instruction files as prompt presets."""

import pytest

from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile

ONLY = "Follow these instructions only when "
IN = "These instructions are only for work in"
MATCH = f"{ONLY}working with files that match "


def bring(actor, files):
    sources = [SourceFile(path, text.encode()) for path, text in files.items()]
    return {item.path: item for item in import_files(actor, sources, dry_run=False)}


def texts(actor):
    return dict(actor.workspace.presets.values_list("name", "text"))


def test_a_preset_is_named_after_its_file_and_starts_with_when_it_applies(owner):
    cases = {
        "AGENTS.md": ("", ""),
        "GEMINI.md": ("", ""),
        ".cursorrules": ("", ""),
        ".claude/CLAUDE.md": ("", ""),
        ".github/copilot-instructions.md": ("", ""),
        "apps/api/AGENTS.md": ("", f"{IN} `apps/api/`."),
        ".claude/rules/all.md": ("description: Style", ""),
        ".claude/rules/b/a.md": ('paths:\n- "*.{c,h}"\n- b/**', f"{MATCH}`*.{{c,h}}`, `b/**`."),
        ".github/a.instructions.md": ("applyTo: '**/*.py, *.pyi'", f"{MATCH}`**/*.py`, `*.pyi`."),
        ".github/b.instructions.md": ("applyTo: '**'", ""),
        ".github/c.instructions.md": ("", f"{ONLY}asked for “c”."),
        ".cursor/rules/a.mdc": ("globs: *.c,*.h\nalwaysApply: false", f"{MATCH}`*.c`, `*.h`."),
        ".cursor/rules/b.mdc": ("globs: *.ts\nalwaysApply: true", ""),
        ".cursor/rules/c.mdc": ("description: SQL\nglobs:", f"{ONLY}this fits the task: SQL"),
        ".cursor/rules/d.mdc": ("globs: []\nalwaysApply: false", f"{ONLY}asked for “d”."),
        ".cursor/rules/e.mdc": ("globs: [*.c, *.h]", f"{MATCH}`*.c`, `*.h`."),
        ".cursor/rules/f.mdc": ("globs:\n  - *.c\n  - *.h", f"{MATCH}`*.c`, `*.h`."),
        ".kiro/steering/a.md": ("inclusion: manual", f"{ONLY}asked for “a”."),
        "web/.cursor/rules/a.mdc": ("alwaysApply: true", f"{IN} `web/`."),
    }
    files = {
        f"shop/{path}": (f"\ufeff---\n{keys}\n---\nFor {path}" if keys else f"For {path}")
        for path, (keys, _) in cases.items()
    }
    items = bring(owner, {path: text.replace("\n", "\r\n") for path, text in files.items()})

    assert texts(owner) == {
        f"shop/{path}": f"{start}\n\nFor {path}".strip() for path, (_, start) in cases.items()
    }
    assert not any(item.losses for item in items.values())
    assert {item.status for item in bring(owner, files).values()} == {"unchanged"}


def test_two_checkouts_and_two_long_paths_never_share_a_preset(owner):
    long = "/{}/" + "folder/" * 9 + "AGENTS.md"
    paths = ["a/AGENTS.md", "b/AGENTS.md", *(f"a/{'x' * 20}{long.format(n)}" for n in (1, 2))]
    for path in paths:
        bring(owner, {path: "Be brief."})
    assert len(texts(owner)) == 4


def test_included_texts_are_written_out_and_the_others_are_named(owner):
    files = {
        "shop/CLAUDE.md": "@docs/a.md\nSee @docs/b.md, `@c.md`, @types/node, @.env.txt, @~/me.md.",
        "shop/docs/a.md": "A\n@../CLAUDE.md\n```\n@b.md\n```\n@big.md",
        "shop/docs/b.md": "---\ntitle: B\n---\nB",
        "shop/docs/big.md": "x" * 65_000,
    }
    [item] = bring(owner, files).values()
    assert texts(owner)["shop/CLAUDE.md"] == (
        "A\n@../CLAUDE.md\n```\n@b.md\n```\n@big.md\n"
        "See @docs/b.md, `@c.md`, @types/node, @.env.txt, @~/me.md.\n\nContents of docs/b.md:\n\nB"
    )
    [loss] = item.losses
    assert loss.endswith(": big.md, .env.txt, ~/me.md.")


def test_a_file_that_only_includes_another_is_a_copy_until_it_has_a_preset(owner):
    files = {"shop/AGENTS.md": "Be brief.", "shop/CLAUDE.md": "@AGENTS.md\n"}
    assert bring(owner, files)["shop/CLAUDE.md"].status == "skipped"
    bring(owner, {"shop/CLAUDE.md": "Old."})
    bring(owner, files)
    assert texts(owner) == dict.fromkeys(files, "Be brief.")


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        ("kit/rules/go/style.md", ("preset", "created")),
        ("kit/rules/agents.md", ("preset", "created")),
        ("kit/docs/rules/no-var.md", ("preset", "skipped")),
        ("kit/agents/claude.md", ("profile", "created")),
        ("kit/skills/a/AGENTS.md", None),
    ],
)
def test_what_only_looks_like_instructions_is_no_preset(owner, path, outcome):
    text = "---\nname: a\ndescription: Helps\n---\nText"
    item = bring(owner, {"kit/skills/a/SKILL.md": text, path: text}).get(path)
    assert (item and (item.kind, item.status)) == outcome
