"""A session is a run. These functions keep that run as its machine's events say.

All but the sweep's are called with the workspace locked.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from agentsettings.common.masks import mask
from agentsettings.workspaces.access import lock_workspace
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.models.audit import Outcome
from agentsettings.workspaces.pacing import giving_way
from governor.gateway.auditing import record_call
from governor.gateway.holds import ledger
from governor.learning.rollouts.assignment import side_of_person
from governor.learning.rollouts.standings import running_rollout
from governor.machines.messages import Called, Started, Tokens
from governor.machines.terms import (
    obstacle_in,
    personal_profile_id_in,
    profile_id_in,
    rollout_id_in,
)
from governor.protocol.outcomes import Failure, Request
from governor.runs.above import Side
from governor.runs.audit import SYSTEM, RunAction, record_on
from governor.runs.lifecycle.ending import end
from governor.runs.lifecycle.revoking import PERSONAL_PROFILE_DELETED
from governor.runs.machines import session_to_be
from governor.runs.models import Machine, Run, Source, Status
from governor.runs.models.runs import first_plan, stored_key
from governor.runs.planning.plans import Task, build_plan
from governor.runs.selectors import projects_at
from governor.runs.usage.ledger import record_spend
from governor.runs.usage.pricing import priced_requests
from profiles.access.runnable import Stage
from profiles.catalog import Catalog
from profiles.models import PersonalProfile
from profiles.policy.footprint import EDIT

SILENCE = timedelta(hours=1)
LATENESS = timedelta(minutes=1)
MAX_NOTES = 50
START_UNKNOWN = "The server has no record of its start."
OTHER_TERMS = "It began offline, under a profile that this run cannot be recorded under."


def session_start(machine: Machine, started: Started, at: datetime) -> Run:
    """One that may not start is recorded all the same, since it may have made calls offline."""
    matching = projects_at(machine.workspace, started.remote)
    run = session_to_be(machine, matching[0].name if matching else "")
    if started.bound:
        _bind_as_it_began(run, profile_id_in(started.bound))
        _bind_personal_profile(run, personal_profile_id_in(started.bound))
    for name in ("client", "conversation", "remote", "branch", "commit"):
        setattr(run, name, getattr(started, name))
    _save_new(run, started.session, at, started.model, _side_of(run, started.bound))

    if Run.objects.filter(token_digest=run.session_key).exists():
        end(run, SYSTEM, Status.BLOCKED, "Its token belongs to another run.")
    elif obstacle := obstacle_in(run.profile, run.person, Stage.LAUNCH):
        end(run, SYSTEM, Status.BLOCKED, obstacle[:500])
    elif run.lost_its_personal_profile:
        end(run, SYSTEM, Status.BLOCKED, PERSONAL_PROFILE_DELETED)
    else:
        _change(run, token_digest=run.session_key)
    return run


def session_without_start(machine: Machine, key: str, at: datetime) -> Run:
    """After a restore, say. Its calls are kept, but with its project unknown it cannot go on."""
    run = session_to_be(machine, "")
    run.profile, run.profile_version, run.plan = None, None, first_plan()
    _save_new(run, key, at)
    end(run, SYSTEM, Status.BLOCKED, START_UNKNOWN)
    return run


def session_call(run: Run, call: Called, at: datetime, secrets: Sequence[str]) -> None:
    arguments = call.arguments
    if call.tool == EDIT:  # Whatever a machine sends of an edit, only its paths are logged.
        arguments = {key: arguments[key] for key in ("path", "paths") if key in arguments}
    event_id = record_call(
        run,
        call.tool,
        arguments,
        Outcome(call.outcome),
        call.rule,
        secrets,
        footprint=call.footprint,
        rule_name=call.rule_name,
        watched=call.watched,
        at=at,
    )
    if (now := timezone.now()) - at > LATENESS:
        AuditEvent.objects.filter(pk=event_id).update(arrived_at=now)


def session_use(run: Run, tokens: list[Tokens], catalog: Catalog, at: datetime) -> None:
    requests = [Request(**t.model_dump()) for t in tokens if t.input_tokens or t.output_tokens]
    if not requests:
        return
    if run.plan["model"] is None and (model := requests[-1].model):  # Its start named none.
        _change(run, plan={**run.plan, "model": model})
    _change(run, turns=(run.turns or 0) + len(requests))
    record_spend(run, priced_requests(run, requests, catalog), at=at)


def session_note(run: Run, text: str, secrets: Sequence[str] = ()) -> None:
    text = mask(text, secrets, by_name=False)
    if text and text not in run.notes and len(run.notes) < MAX_NOTES:
        _change(run, notes=[*run.notes, text])


def session_move(run: Run, branch: str) -> None:
    _change(run, branch=branch)


def session_end(run: Run, at: datetime) -> None:
    session_carry_on(run)
    if end(run, run.person.email, Status.SUCCEEDED):
        _change(run, ended_at=max(at, run.created_at))


def session_carry_on(run: Run) -> None:
    if run.can_carry_on and not Run.objects.filter(token_digest=run.session_key).exists():
        going = {"status": Status.RUNNING, "status_reason": "", "failure": "", "ended_at": None}
        _change(run, **going, token_digest=run.session_key, last_seen_at=timezone.now())
        ledger.forget_unmade(run)
        record_on(run, run.person.email, RunAction.CARRIED_ON, {})


def close_silent_sessions() -> None:
    silent = Run.objects.filter(
        status=Status.RUNNING, source=Source.SESSION, last_seen_at__lte=timezone.now() - SILENCE
    )
    for run in giving_way(silent):
        with transaction.atomic():
            lock_workspace(run.workspace_id)
            if silent.filter(pk=run.pk).exists():  # It may have just checked in.
                reason = "Closed after an hour of silence."
                end(run, SYSTEM, Status.CANCELLED, reason, failure=Failure.ABANDONED)
                _change(run, ended_at=run.last_seen_at)


def _bind_as_it_began(run: Run, profile_id: int | None) -> None:
    """A machine gains nothing by naming a profile: its person could make that their active one."""
    if profile_id == (run.profile_id or 0):
        return
    if profile := run.workspace.profiles.filter(pk=profile_id or 0).first():
        run.profile, run.profile_version = profile, profile.version
    else:
        run.notes = [OTHER_TERMS]


def _bind_personal_profile(run: Run, personal_id: int | None) -> None:
    """It may have been deleted since the machine was told of it. The run then says so."""
    run.plan = first_plan(PersonalProfile(pk=personal_id) if personal_id else None)
    if personal := run.personal_profile:
        run.plan = first_plan(personal)


def _side_of(run: Run, terms_id: str | None) -> Side | None:
    """One that began under terms that its machine held has the prompt of those terms."""
    if run.profile is None:
        return None
    if terms_id:
        rollout = run.profile.rollouts.filter(pk=rollout_id_in(terms_id) or 0).first()
    else:
        rollout = running_rollout(run.profile)
    return side_of_person(rollout, run.person_id) if rollout else None


def _save_new(run: Run, key: str, at: datetime, model: str = "", side: Side | None = None) -> None:
    task = Task(agent=run.client or None, model=model or None, interactive=True)
    run.plan = build_plan(run, task, side=side)
    run.session_key = key
    run.project_name, run.repository = str(run.project), stored_key(run.remote)
    run.save()
    _change(run, created_at=at)
    detail = {"profile": run.plan["profile"], "project": str(run.project), "source": run.source}
    detail["machine"] = str(run.machine)
    personal = {"personal_profile": True} if run.uses_personal_profile else {}
    record_on(run, run.person.email, RunAction.LAUNCHED, detail | personal)


def _change(run: Run, **values: object) -> None:
    Run.objects.filter(pk=run.pk).update(**values)
    for name, value in values.items():
        setattr(run, name, value)
