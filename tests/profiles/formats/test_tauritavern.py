import json

import pytest
from django.core.exceptions import ValidationError

from capabilities.mcps.services import server_save
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.services.editing import profile_create, profile_update
from tests.support.foreign_profiles import FOLDERS, TAVERN, bring, encoded, exported, scout


def test_a_tauritavern_profile_becomes_one_that_cannot_delegate(owner):
    [item] = bring(owner, FOLDERS["tauritavern"])
    profile = scout()
    assert (profile.native_tools, profile.capability_allowlist) == ([], ["dice.roll"])
    assert (profile.can_delegate, profile.allow_as_subagent) == (False, False)
    assert (profile.max_turns, profile.unmapped_model) == (12, "local-7b")
    assert profile.retry_policy == {"attempts": 3, "interval_seconds": 0.5}
    assert [profile.file_roots[r] for r in ("output", "plan", "persist")] == [
        "writable",
        "visible",
        "hidden",
    ]
    assert "cannot delegate" in " ".join(item.notes)
    assert "tools.maxCallsPerTool.dice.roll" in " ".join(item.notes)

    back = exported("tauritavern")
    assert back["model"] == {"mode": "requiresConfiguration"}
    assert "my-laptop" not in json.dumps([back, profile.foreign])
    for section in ("preset", "run", "delegation", "tools", "skills", "workspace"):
        assert {key: back[section][key] for key in TAVERN[section]} == TAVERN[section]


def test_delegation_is_kept_when_asked_and_an_edit_takes_its_tools_away(owner):
    file = SourceFile("scout.json", encoded(TAVERN))
    import_files(owner, [file], dry_run=False, keep_callable=True)
    assert (scout().can_delegate, scout().allow_as_subagent) == (True, True)
    assert scout().capability_allowlist == ["agent.delegate", "dice.roll"]
    profile_update(owner, scout(), {"can_delegate": False, "allow_as_subagent": False})
    back = exported("tauritavern")
    assert not any(back["delegation"].get(flag) for flag in ("canDelegate", "callable"))
    assert "agent.delegate" not in back["tools"]["allow"]


HANDING = {"canHandoff": True, "callable": True, "allowAsHandoffTarget": True}
HANDING |= {"maxHandoffDepth": 3, "allowedCallers": ["planner"]}
RELAY = TAVERN | {
    "run": {"directRunnable": False, "presentation": "foreground"},
    "delegation": HANDING,
    "tools": {"allow": ["agent.list", "agent.handoff", "workspace.write_file"]},
}


@pytest.mark.parametrize("is_kept", [True, False])
def test_hand_off_settings_apply_only_when_asked_and_always_go_back(owner, is_kept):
    import_files(
        owner, [SourceFile("a.json", encoded(RELAY))], dry_run=False, keep_callable=is_kept
    )
    profile = scout()
    assert [profile.can_hand_off, profile.allow_as_handoff_target, profile.enabled] == [is_kept] * 3
    assert ("agent.handoff" in profile.capability_allowlist) == is_kept
    assert (profile.max_handoff_depth, profile.allowed_callers) == (3, ["planner"])
    assert not profile.allow_as_subagent
    back = exported("tauritavern")
    assert back["delegation"].items() >= HANDING.items()
    assert "agent.handoff" in back["tools"]["allow"]


def test_hand_offs_and_dice_that_are_set_here_are_exported(owner):
    grants = ["agent.handoff", "dice.roll"]
    values = {"can_hand_off": True, "allow_as_handoff_target": True, "max_handoff_depth": 3}
    profile_create(owner, {"name": "Scout", "capability_allowlist": grants, **values})
    back = exported("tauritavern")
    assert back["delegation"].items() >= (HANDING | {"allowedCallers": ["*"]}).items()
    assert set(grants) <= set(back["tools"]["allow"])
    profile_update(owner, scout(), {"capability_allowlist": ["supacloud.read.*"]})
    back = exported("tauritavern")
    assert not back["delegation"]["canHandoff"]
    assert set(grants).isdisjoint(back["tools"]["allow"])


def test_dice_never_grants_a_server_of_that_name(owner):
    server_save(owner, name="dice", config={"command": "dice-mcp"}, enabled=False)
    [item] = bring(owner, FOLDERS["tauritavern"])
    assert scout().capability_allowlist == ["supacloud.*"]
    assert "dice.roll" in next(note for note in item.notes if note.startswith("Tools not"))


def test_a_subagent_only_profile_does_not_become_launchable(owner):
    [item] = bring(owner, {"a.json": TAVERN | {"run": {"directRunnable": False}}})
    assert (item.status, scout().enabled) == ("created", False)
    assert exported("tauritavern")["run"]["directRunnable"] is False


def test_schema_4_in_a_card_goes_back_as_schema_2(owner):
    tools = {
        "allow": ["builtin:dice.roll", "builtin:workspace.write_file", "extension/x:y"],
        "externalResultInlineCharLimit": 9,
    }
    newer = TAVERN | {"schemaVersion": 4, "tools": tools, "preset": {"reasoningEffort": "min"}}
    package = {
        "version": 1,
        "items": [{"profile": TAVERN | {"schemaVersion": 5}}, {"profile": newer}],
    }
    card = {"data": {"extensions": {"tauritavern": {"agentProfiles": package}}}}
    assert [item.status for item in bring(owner, {"card.json": card})] == ["failed", "created"]
    assert (scout().reasoning_effort, scout().visible_skills) == ("minimal", [])
    package = exported("tauritavern")["data"]["extensions"]["tauritavern"]["agentProfiles"]
    back = package["items"][1]["profile"]
    assert (back["schemaVersion"], back["preset"]) == (2, {"mode": "currentPromptSnapshot"})
    assert back["tools"] == {
        "allow": ["workspace.write_file", "workspace.finish", "dice.roll"],
        "maxRounds": 80,
        "maxCallsPerRun": 80,
    }


def test_tauritavern_is_told_no_skills_by_denial_and_given_nothing_it_would_refuse(owner):
    profile_create(owner, {"name": "Scout", "visible_skills": []})
    assert exported("tauritavern")["skills"]["deny"] == ["*"]
    profile = scout()
    profile.file_roots["output"] = "visible"
    with pytest.raises(ValidationError, match="writable root"):
        exported("tauritavern", profile)
