"""Proposing what a successful run learned as a skill. No skill exists until it is approved."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from django.db.models.functions import Length

from agentsettings.common.text import derive_slug, one_line
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from capabilities.skills.services import skill_create, skills_of
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision
from governor.inbox.services import decision_raise
from governor.runs.audit import SYSTEM, RunAction, record_on
from governor.runs.models import Purpose, Run, Status

# Shorter than this, a reflection is "None" or "Went well".
MIN_REFLECTION_LENGTH = 20
# Two texts are near-duplicates when they share this much of their five-character sequences.
MIN_OVERLAP = 0.6

Holder = TypeVar("Holder")


def propose_skill(run: Run) -> None:
    """Runs with the workspace locked, so two runs that end together raise one proposal."""
    draft = _draft_from(run.report)
    if run.status != Status.SUCCEEDED or run.purpose != Purpose.WORK or draft is None:
        return
    text = draft["instructions"]
    skills = skills_of(run.workspace).alias(length=Length("instructions"))
    of_like_length = skills.filter(length__range=(len(text) // 2, len(text) * 2))
    pending = Decision.objects.pending().filter(workspace=run.workspace, kind=SkillProposal.name)

    if skill := _near_duplicate(text, ((s, s.instructions) for s in of_like_length)):
        record_on(run, SYSTEM, RunAction.DRAFT_MERGED, {"skill": skill.name})
    elif proposal := _near_duplicate(
        text, ((p, p.payload["draft"]["instructions"]) for p in pending)
    ):
        # Its text stays as it is: an admin may be reading it now.
        proposal.payload["run_ids"].append(run.pk)
        proposal.save(update_fields=["payload"])
        record_on(run, SYSTEM, RunAction.DRAFT_MERGED, {"decision": proposal.pk})
    else:
        payload = {"draft": draft, "run_ids": [run.pk]}
        decision_raise(SkillProposal, f"A skill learned in {run}", run=run, payload=payload)


class SkillProposal(Kind):
    name, label = "skill_proposal", "Skill proposal"
    is_proposal = True

    def details(self, decision: Decision) -> dict[str, Any]:
        draft = decision.payload["draft"]
        return {
            "name": decision.payload.get("skill") or _free_name(decision.workspace, draft["name"]),
            "description": draft["description"],
            # Shown as source: rendered Markdown can hide text that a model would still read.
            "source": draft["instructions"],
            "run_ids": decision.payload["run_ids"],
        }

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves:
            draft = decision.payload["draft"]
            name = _free_name(actor.workspace, draft["name"])
            label = name.replace("-", " ").capitalize()
            skill_create(actor, **(draft | {"name": name, "label": label}))
            decision.payload["skill"] = name
            decision.save(update_fields=["payload"])


def _draft_from(report: dict[str, Any]) -> dict[str, str] | None:
    if "skill" in report:
        return dict(report["skill"])
    reflection = report.get("reflection", "").strip()
    if len(reflection) < MIN_REFLECTION_LENGTH:
        return None
    opening = re.split(r"(?<=[.!?])\s", one_line(reflection))[0]
    return {
        "name": " ".join(opening.split()[:6]),
        "description": opening[:300],
        "instructions": reflection,
    }


def _free_name(workspace: Workspace, wanted: str) -> str:
    """Approving never replaces a skill."""
    skills = skills_of(workspace)
    return derive_slug(wanted, fallback="skill", taken=lambda n: skills.filter(name=n).exists())


def _near_duplicate(text: str, candidates: Iterable[tuple[Holder, str]]) -> Holder | None:
    mine = _sequences(text)
    for holder, other in candidates:
        theirs = _sequences(other)
        if len(mine & theirs) >= MIN_OVERLAP * len(mine | theirs):
            return holder
    return None


def _sequences(text: str) -> set[str]:
    """Characters rather than words, since not every script has spaces."""
    plain = " ".join(re.findall(r"\w+", text.casefold()))
    return {plain[start : start + 5] for start in range(max(len(plain) - 4, 1))}
