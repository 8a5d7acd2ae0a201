import pytest

from governor.protocol.limits import unhonoured
from profiles.rules.services import rule_create
from tests.support.cast import launch


def plan(
    agent, effort=None, max_turns="runner default", natives=("read", "edit", "shell"), model=None
):
    return {
        "agent": agent,
        "model": model,
        "effort": effort,
        "native_tools": natives,
        "instruction_scopes": ["global", "project"],
        "origins": {"max_turns": max_turns},
    }


@pytest.mark.parametrize(
    ("settings", "interactive", "warning"),
    [
        (plan("gemini", effort="max"), False, "so it uses high"),
        (plan("codex", max_turns="profile"), False, "max turns is ignored"),
        (plan("claude", max_turns="task"), True, "max turns is ignored"),
        (plan("codex", natives=["web"]), False, "No hook sees Codex's web search"),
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
    ("rule", "may_search"),
    [
        ({"tools": ["native.web"], "unless": {"hosts": ["acme.example"]}}, False),
        ({"tools": ["*"], "when": {"hosts": ["rival.example"]}}, False),
        ({"tools": ["native.web"], "mode": "watch"}, True),
        ({"tools": ["*"], "when": {"paths": ["*.pem"]}}, True),
        ({"tools": ["native.shell"]}, True),
    ],
)
def test_a_search_that_no_hook_sees_is_off_if_a_rule_could_stop_it(owner, rule, may_search):
    rule_create(owner, {"name": "ours", "effect": "deny", **rule})

    assert launch(owner).run.plan["may_search_unseen"] is may_search
