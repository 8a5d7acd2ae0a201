"""Starting and cancelling audits, and a person's word on their results."""

from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces import audit as log
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Role
from governor.inbox.models import Decision
from governor.learning.golden.grading import grade_if_audited
from governor.learning.models import Audit, GoldenAction, Result
from governor.learning.proposals import KIND
from governor.runs.lifecycle.ending import cancel_with_descendants
from governor.runs.lifecycle.launching import run_launch
from governor.runs.models import Purpose, Run, Source
from governor.runs.planning.plans import Task
from profiles.models import Profile


def visible_audits(actor: Actor, profile: Profile) -> QuerySet[Audit]:
    audits = profile.audits.prefetch_related("results")
    return audits if actor.role is Role.OWNER else audits.filter(proposal=None)


def get_audit(actor: Actor, profile: Profile, audit_id: int) -> Audit:
    if audit := visible_audits(actor, profile).filter(pk=audit_id).first():
        return audit
    raise NotFound(f"“{profile}” has no audit {audit_id}.")


def audit_under_way(profile: Profile) -> Audit | None:
    return profile.audits.filter(proposal=None, finished_at=None).first()


def audit_start(actor: Actor, profile: Profile) -> Audit:
    with writing(actor, Right.MANAGE):
        profile.refresh_from_db()
        if audit_under_way(profile):
            raise Conflict("An audit is under way. Wait for it, or cancel it.")
        return _start(actor, Audit(profile=profile))


def proposal_audit(actor: Actor, profile: Profile, decision_id: int) -> Audit:
    """The current version is audited too, so that both sides meet the same cases."""
    with writing(actor, Right.OWN):
        profile.refresh_from_db()
        pending = Decision.objects.pending().filter(profile=profile, kind=KIND)
        proposal = pending.filter(pk=decision_id).first()
        if proposal is None:
            raise NotFound(f"“{profile}” has no pending proposal {decision_id}.")
        if proposal.payload["version"] != profile.version:
            raise Conflict("The profile has changed since this was proposed.")
        if proposal.audits.filter(finished_at=None).exists():
            raise Conflict("This proposal is being audited already.")
        baseline = _start(actor, Audit(profile=profile))
        return _start(actor, Audit(profile=profile, proposal=proposal, baseline=baseline))


def audit_cancel(actor: Actor, profile: Profile, audit_id: int) -> Audit:
    """A proposal's audit takes its baseline with it, which was started only to stand beside it."""
    with writing(actor, Right.MANAGE):
        audit = get_audit(actor, profile, audit_id)
        if audit.finished_at:
            raise Conflict("This audit has already ended.")
        both = profile.audits.filter(pk__in=[audit.pk, audit.baseline_id or audit.pk])
        for each in both.filter(finished_at=None):
            _cancel(actor, each)
    return get_audit(actor, profile, audit_id)


def result_mark(actor: Actor, audit: Audit, result_id: int, *, passed: bool | None) -> Result:
    """None takes the mark back."""
    with writing(actor, Right.MANAGE):
        result = audit.results.filter(pk=result_id).first()
        if result is None:
            raise NotFound(f"This audit has no result {result_id}.")
        if not result.is_settled:
            raise Conflict("This case is still being run or judged.")
        if passed is not None and not result.can_be_marked:
            raise Conflict("This case was not counted, so there is nothing to mark.")
        result.person_passed = passed
        result.save(update_fields=["person_passed"])
        detail = {"passed": passed}
        log.record(actor, GoldenAction.MARKED, result, detail, profile_id=audit.profile_id)
    return result


def _cancel(actor: Actor, audit: Audit) -> None:
    by = actor.user.email
    Audit.objects.filter(pk=audit.pk).update(cancelled_by=by, finished_at=timezone.now())
    runs = Run.objects.filter(pk__in=audit.results.values("run"))
    cancel_with_descendants(runs, by, f"Its audit was cancelled by {by}.")
    if audit.proposal_id is None:  # Admins read the log, and proposals are for owners.
        log.record(
            actor, GoldenAction.AUDIT_CANCELLED, audit.profile.slug, profile_id=audit.profile_id
        )


def _start(actor: Actor, audit: Audit) -> Audit:
    profile = audit.profile
    cases = profile.cases.select_related("project")
    if not cases:
        raise Conflict(f"“{profile}” has no golden cases. Add one first.")
    audit.version = profile.version
    audit.save()
    runs: list[Run] = []
    for case in cases:
        if case.project is None:
            raise Conflict(f"The project of “{case}” has been deleted. Choose another for it.")
        run = run_launch(
            actor,
            project=case.project.name,
            profile=profile.slug,
            task=Task(case.prompt),
            source=Source.AUDIT,
            queue=True,
            purpose=Purpose.AUDIT,
            proposed=audit.proposal.payload["values"] if audit.proposal else None,
        ).run
        audit.results.create(name=case.name, checks=case.checks, rubric=case.rubric, run=run)
        runs.append(run)
    for run in runs:
        if not run.is_unfinished:  # A pre-flight check blocked it before it had a result.
            grade_if_audited(run)
    return audit
