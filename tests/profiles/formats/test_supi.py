from profiles.services.editing import profile_create
from tests.support.foreign_profiles import MANIFEST, SUPI, bring, exported, scout


def test_a_supi_directory_becomes_a_profile_and_goes_back_whole(owner):
    bring(owner, SUPI)
    profile = scout()
    assert (profile.default_agent, profile.fixed_model) == ("codex", "gpt-5.5")
    assert (profile.native_tools, profile.visible_skills) == (["read"], [])
    assert (profile.custom_base_prompt, profile.reasoning_effort) == ("Look.\nReport.", "high")
    assert exported("supi") == MANIFEST


def test_a_partial_manifest_changes_only_its_keys(owner):
    bring(owner, SUPI)
    bring(owner, {"profile.json": {"timeoutMinutes": 5}})
    assert (scout().native_tools, scout().timeout_minutes) == (["read"], 5)
    assert exported("supi") == MANIFEST | {"timeoutMinutes": 5}


def test_a_partial_manifest_alone_gets_no_tools(owner):
    statuses = [bring(owner, {"profile.json": {"thinking": "low"}})[0].status for _ in range(2)]
    assert statuses == ["created", "unchanged"]
    assert (scout().native_tools, scout().capability_allowlist) == ([], ["supacloud.*"])
    assert exported("supi") == {"thinking": "low"}


def test_a_partial_manifest_leaves_delegation_alone(owner):
    profile_create(owner, {"name": "Scout", "allow_as_subagent": True, "can_delegate": True})
    [item] = bring(owner, {"profile.json": {"timeoutMinutes": 5}})
    assert (scout().allow_as_subagent, scout().can_delegate) == (True, True)
    assert "cannot delegate" not in " ".join(item.notes)
