"""Each field's default and range, through the API."""

import hashlib

import pytest

from profiles import tokens
from profiles.models import Profile
from profiles.services.library import model_update

FIXED = {"model_policy": "fixed", "fixed_model": "claude-opus-5-5"}


def create(api, **values):
    return api.post("/profiles", {"name": "Helper", **values})


def test_defaults(api):
    expected = {
        "slug": "helper", "color": "#4f46e5", "avatar_kind": "initial", "tags": [], "enabled": True,
        "default_agent": "claude", "model_policy": "auto", "fixed_model": None,
        "execution_mode": "normal", "reasoning_effort": None, "max_turns": None, "persona": "",
        "capability_allowlist": [], "script_allowlist": None, "native_tools": ["read", "edit"],
        "allow_memory_create": False, "require_review": False, "interactive_approvals": False,
        "pre_flight_checks": [], "post_flight_checks": [], "retry_policy": {},
        "tool_search": False, "autonomy_level": None, "version": 1, "is_workspace_default": False,
        "memory_policy": {
            "auto_scopes": ["workspace", "project"], "auto_kinds": ["semantic", "procedural"],
            "read_scopes": ["workspace", "project"],
            "read_kinds": ["semantic", "episodic", "procedural"],
            "allow_personal": False, "auto_limit": 5,
        },
    }  # fmt: skip
    created = create(api).json()
    assert {name: created[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("name", {"name": " \n "}),
        ("name", {"name": "x" * 101}),
        ("slug", {"slug": "two words"}),
        ("color", {"color": "red; x"}),
        ("tags", {"tags": [1]}),
        ("tags", {"tags": None}),
        ("enabled", {"enabled": "no"}),
        ("avatar_value", {"avatar_kind": "icon", "avatar_value": "../x"}),
        ("avatar_kind", {"avatar_kind": "image"}),
        ("default_agent", {"default_agent": "other"}),
        ("execution_mode", {"default_agent": "codex", "execution_mode": "workflow"}),
        ("fixed_model", {"model_policy": "fixed"}),
        ("fixed_model", {"fixed_model": "claude-opus-5-5"}),
        ("fixed_model", FIXED | {"default_agent": "gemini"}),
        ("max_turns", {"max_turns": 0}),
        ("max_turns", {"max_turns": 10**30}),
        ("ops_per_task", {"ops_per_task": 501}),
        ("ops_per_hour", {"ops_per_hour": 1001}),
        ("instructions", {"instructions": "é" * 32_769}),
        ("persona", {"persona": " " * 1_000_000}),
        ("capability_allowlist", {"capability_allowlist": ["*"]}),
        ("capability_allowlist", {"capability_allowlist": ["supacloud.write.*"]}),
        ("capability_allowlist", {"capability_allowlist": {}}),
        ("native_tools", {"native_tools": ["root"]}),
        ("memory_policy", {"memory_policy": {"auto_limit": -1}}),
        ("memory_policy", {"memory_policy": None}),
        ("pre_flight_checks", {"pre_flight_checks": [{}]}),
        ("retry_policy", {"retry_policy": []}),
        ("autonomy_overrides", {"autonomy_overrides": {"ops": "maybe"}}),
        ("is_workspace_default", {"is_workspace_default": True}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_value_is_refused_by_field_and_saves_nothing(api, field, values):
    response = create(api, **values)
    assert (response.status_code, list(response.json()["errors"])) == (422, [field])
    assert not Profile.objects.filter(slug="helper").exists()


@pytest.mark.parametrize(
    ("name", "slug"),
    [
        ("Code Review!", "code-review"),
        ("Ревью", "revyu"),
        ("审查", "shencha"),
        ("🚀", "rocket"),
        ("!!!", "profile"),
    ],
)
def test_a_slug_is_derived_from_a_name_in_any_script(api, name, slug):
    assert [create(api, name=name).json()["slug"] for _ in range(2)] == [slug, f"{slug}-2"]


def test_a_typed_slug_must_be_free(api, profile):
    assert "already has the slug “helper”" in create(api, slug="HELPER").json()["detail"]


def test_the_persona_limit_is_exactly_200_tokens(api):
    assert create(api, persona=" word" * 200).status_code == 201
    assert "over 200 tokens" in create(api, persona=" word" * 201).json()["detail"]


def test_a_special_token_is_ordinary_text(api):
    assert create(api, persona="<|endoftext|>").json()["persona"] == "<|endoftext|>"


def test_the_vocabulary_is_the_published_one():
    lines = tokens.VOCABULARY.read_bytes().splitlines(keepends=True)
    by_rank = sorted(lines, key=lambda line: int(line.split()[1]))
    digest = hashlib.sha256(b"".join(by_rank)).hexdigest()
    assert digest == "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"


def test_a_grant_that_matches_nothing_saves_with_a_warning(api):
    created = create(api, capability_allowlist=["nowhere.*", "task.list"]).json()
    assert created["warnings"] == ["No tool matches nowhere.* yet."]


def test_leaving_the_fixed_policy_drops_its_model(api):
    create(api, **FIXED)
    assert api.patch("/profiles/helper", {"model_policy": "auto"}).json()["fixed_model"] is None


def test_a_retired_model_is_flagged_and_cannot_be_picked(owner, api, pages):
    create(api, **FIXED)
    model_update(owner, "claude", FIXED["fixed_model"], retired=True)
    assert (
        "has been retired" in api.patch("/profiles/helper", {"tags": ["a"]}).json()["warnings"][0]
    )
    assert "Retired model" in pages.get("profiles").text
    assert "has been retired" in create(api, **FIXED).json()["detail"]


def test_admins_extend_and_price_the_catalog(api, pages):
    pages.post("model_new", agent="qwen", model_id="in/house", input_price="1.5", output_price="3")
    added = api.get("/models?agent=qwen").json()["items"][-1]
    assert (added["id"], added["input_price"], added["output_price"]) == ("in/house", 1.5, 3)
    fixed = FIXED | {"default_agent": "qwen", "fixed_model": "in/house"}
    assert create(api, **fixed).status_code == 201


def test_a_count_written_with_a_decimal_point_still_counts(api):
    create(api, memory_policy={"auto_limit": 5.0})
    launch = {"project": "default", "profile": "helper", "prompt": "Go"}
    assert api.post("/runs", launch).status_code == 201


def test_instruction_scopes_have_one_spelling(api):
    created = create(api, instruction_scopes=["Project, global", "project"]).json()
    assert created["instruction_scopes"] == ["global", "project"]
