"""The `run.*` tools, through which a run reads its own task, reports, asks and gives a verdict."""

from base64 import b64encode
from typing import Any

from agentsettings.common.masks import mask
from agentsettings.common.text import SLUG_LENGTH
from capabilities.tools import Tier
from governor.gateway import results
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.holds.ledger import ASKING_TOOL
from governor.gateway.sessions import Session
from governor.runs.checks.judging import evidence_page, verdict_give
from governor.runs.models import Run
from governor.runs.planning.access import JUDGING
from governor.runs.planning.plans import EVIDENCE_TOOL, VERDICT_TOOL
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
    masked = mask(report, session.secrets, by_name=False)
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


@builtin(
    EVIDENCE_TOOL,
    Tier.BASELINE,
    {"page": {"type": "integer", "minimum": 1, "default": 1}},
    needs=JUDGING,
)
def evidence(session: Session, page: int = 1) -> results.Result:
    """Read a page of the text and pictures that you are to judge."""
    exhibits, pages = evidence_page(session.run, int(page))
    content = [results.text(f"Page {page} of {pages}.")]
    for exhibit in exhibits:
        content.append(results.text(exhibit.text))
        if exhibit.jpeg:
            data = b64encode(exhibit.jpeg).decode()
            content.append({"type": "image", "data": data, "mimeType": "image/jpeg"})
    return results.of(*content)


@builtin(
    VERDICT_TOOL,
    Tier.BASELINE,
    {
        "score": {"type": "number", "description": "1 is the best.", "minimum": 0, "maximum": 1},
        "reason": text("What you saw that decided the score.", 4_000),
    },
    required=["score", "reason"],
    needs=JUDGING,
)
def verdict(session: Session, score: float, reason: str) -> dict[str, Any]:
    """Score the work that you are judging. A verdict is final, so read all the evidence first."""
    verdict_give(session.run, score, reason)
    return {"recorded": True}
