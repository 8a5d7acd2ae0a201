import pytest

from governor.protocol.limits import native_tools_of, unhonoured


def plan(agent, effort=None, max_turns="runner default", ask=(), model=None):
    return {
        "agent": agent,
        "model": model,
        "effort": effort,
        "native_tools": ["read", "edit", "shell"],
        "native_tools_that_ask": ask,
        "instruction_scopes": ["global", "project"],
        "origins": {"max_turns": max_turns},
    }


@pytest.mark.parametrize(
    ("settings", "interactive", "warning"),
    [
        (plan("gemini", effort="max"), False, "so it uses high"),
        (plan("codex", max_turns="profile"), False, "max turns is ignored"),
        (plan("claude", max_turns="task"), True, "max turns is ignored"),
        (plan("qwen", ask=["edit", "shell"]), False, "it has no edit or shell"),
        (
            plan("codex", "max", model="gpt-5.5"),
            True,
            "gpt-5.5 has no max effort, so it uses xhigh",
        ),
    ],
)
def test_a_setting_that_a_cli_cannot_honour_is_named(settings, interactive, warning):
    [only] = unhonoured(settings, interactive=interactive)
    assert warning in only


@pytest.mark.parametrize(
    ("agent", "interactive", "kept"),
    [("claude", False, True), ("codex", True, True), ("codex", False, False)],
)
def test_a_tool_that_must_ask_is_kept_only_where_the_cli_can(agent, interactive, kept):
    assert ("edit" in native_tools_of(plan(agent, ask=["edit"]), interactive=interactive)) == kept
