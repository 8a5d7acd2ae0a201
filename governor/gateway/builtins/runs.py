from typing import Any

from agentsettings.masks import mask
from agentsettings.text import SLUG_LENGTH
from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.holds.ledger import ASKING_TOOL
from governor.gateway.sessions import Session
from governor.runs.models import Run
from profiles.policy import offered

SKILL_DRAFT = {
    "type": "object",
    "description": "A reusable lesson. If the run succeeds, a person may approve it as a skill.",
    "properties": {
        "name": text("A few words, such as retry-flaky-uploads.", SLUG_LENGTH),
        "description": text("When to use it.", 1024),
        "instructions": text("The steps, in Markdown, without this task's details.", 16_000),
    },
    "required": ["name", "description", "instructions"],
    "additionalProperties": False,
}


@builtin("run.context", Tier.BASELINE)
def context(session: Session) -> dict[str, Any]:
    """Describe this run: its project, profile, task, standing instructions and tools."""
    run = session.run
    return {
        "run_id": run.pk,
        "workspace": run.workspace.slug,
        "project": run.project and run.project.name,
        "profile": run.profile and run.profile.slug,
        "profile_version": run.profile_version,
        "agent": run.plan["agent"],
        "model": run.plan["model"],
        "prompt": run.prompt,
        "system_prompt": run.plan_for(run.person)["system_prompt"],
        "autonomy": session.access.autonomy,
        "tools": [tool.name for tool in offered(session.access, session.tools)],
    }


@builtin(
    "run.report",
    Tier.BASELINE,
    {
        "summary": text("What has been done, and what is left.", 16_000),
        "reflection": text("What you learned that would help with a similar task.", 16_000),
        "skill": SKILL_DRAFT,
    },
    required=["summary"],
)
def report(session: Session, **report: Any) -> dict[str, Any]:
    """Tell the people watching this run how it is going. A new report replaces the last."""
    masked = mask(report, session.toolbox.secrets, by_name=False)
    Run.objects.filter(pk=session.run.pk).update(report=masked)
    return {"recorded": True}


@builtin(
    ASKING_TOOL,
    Tier.BASELINE,
    {"question": text("What you need to know, with enough context to answer it.", 8_000)},
    required=["question"],
)
def ask(session: Session, question: str) -> dict[str, Any]:
    """Ask a person a question, and wait for the answer."""
    # With approvals on, the call is held for the inbox and never gets here.
    return {"answered": False, "answer": "Nobody is available. Decide, and say what you assumed."}
