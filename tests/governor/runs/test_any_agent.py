"""One profile under another agent than its own, and in a client that its person started."""

import pytest
from django.core.exceptions import ValidationError

from governor.runs.models import Run, Status
from governor.runs.planning.plans import Task, build_plan
from profiles.models import CatalogEntry
from tests.support.cast import make_profile

OPUS, HAIKU, GPT = "claude-opus-5-5", "claude-haiku-5-5", "gpt-5.5"
FOR_CLAUDE = {
    "execution_mode": "workflow",
    "reasoning_effort": "max",
    "max_turns": 9,
    "candidate_models": [OPUS],
    "retry_policy": {"model_fallback": [HAIKU, GPT]},
    "instruction_scopes": ["global"],
    "require_review": True,
    "persona": "You are a sailor.",
}
ACCESS = ["tools", "native_tools", "autonomy", "locks", "system_prompt"]


def plan_of(owner, profile, source="local", **task):
    run = Run(
        workspace=owner.workspace,
        project=owner.workspace.projects.get(),
        person=owner.user,
        profile=profile,
        source=source,
        status=Status.RUNNING,
    )
    return build_plan(run, Task(**task))


def test_another_agent_runs_without_what_it_cannot_honour(owner):
    profile = make_profile(owner, **FOR_CLAUDE)
    own, other = plan_of(owner, profile), plan_of(owner, profile, agent="codex", is_preview=True)

    assert (own["warnings"], own["retry"]["model_fallback"]) == ([], [HAIKU, GPT])
    assert other["model"].startswith("gpt-")
    assert (other["execution_mode"], other["retry"]["model_fallback"]) == ("normal", [GPT])
    assert other["warnings"][:3] == [
        f"Left out of the candidates, as not for Codex: {OPUS}.",
        f"Left out of the fallback, as not for Codex: {HAIKU}.",
        "Workflow mode needs Claude Code, so this run uses Normal.",
    ]
    assert [other[key] for key in ACCESS] == [own[key] for key in ACCESS]


def test_a_fixed_model_is_launched_by_any_agent_that_has_it_and_no_other(owner):
    profile = make_profile(owner, model_policy="fixed", fixed_model=OPUS)
    CatalogEntry.objects.create(workspace=owner.workspace, agent="qwen", model_id=OPUS, label="O")

    assert plan_of(owner, profile, agent="qwen")["model"] == OPUS
    with pytest.raises(ValidationError, match=r"not a model of Codex\. Use Claude Code"):
        plan_of(owner, profile, agent="codex")


@pytest.mark.parametrize("client", ["claude", "codex", "cursor"])
def test_a_session_has_the_profiles_access_and_is_told_what_it_lacks(owner, client):
    profile = make_profile(owner, **FOR_CLAUDE)
    own = plan_of(owner, profile)
    session = plan_of(owner, profile, "session", agent=client, interactive=True)

    assert [session[key] for key in ACCESS] == [own[key] for key in ACCESS]
    assert (session["model"], session["effort"], session["require_review"]) == (None, None, False)
    assert session["warnings"][0].endswith(
        "profile: effort, max turns, choice of instruction files, fallback models, review."
    )


def test_a_session_shows_the_model_that_its_client_names(owner):
    profile = make_profile(owner, model_policy="fixed", fixed_model=OPUS)
    assert plan_of(owner, profile, "session", agent="copilot", model=GPT)["model"] == GPT
