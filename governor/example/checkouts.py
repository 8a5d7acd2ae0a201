"""The example's agents at work in a checkout. The gateway judges each call, and none is made."""

from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from random import Random

from django.utils.timezone import now

from agentsettings.common import vault
from agentsettings.workspaces.access import Actor
from governor.example import content
from governor.gateway import calls
from governor.gateway.holds import closing, ledger
from governor.gateway.judging import CallRefused, Request
from governor.gateway.sessions import Sessions
from governor.inbox.kinds import Answer
from governor.inbox.services import decision_take
from governor.machines import sessions
from governor.machines.messages import Started, Tokens
from governor.machines.services import machine_connect
from governor.runs.models import Machine
from profiles.catalog import Catalog
from profiles.policy import machine as imagined
from profiles.policy import native
from profiles.policy.footprint import EDIT, SHELL


def attempt(owner: Actor, token: str, steps: Iterable[str]) -> None:
    """Each step is a command, or `edit PATH`. One that asks waits, unless its answer is listed."""
    gateway = Sessions()
    session = gateway.for_token(token)
    for step in steps:
        verb, _, path = step.partition(" ")
        tool, arguments = (EDIT, {"path": path}) if verb == "edit" else (SHELL, {"command": step})
        footprint = native.footprint_of(tool, arguments, imagined.Machine())
        with suppress(CallRefused):
            held = calls.admit(calls.judge(session, Request(tool, arguments, footprint=footprint)))
            if isinstance(held, calls.Held) and step in content.ANSWERS:
                answer = Answer(*content.ANSWERS[step])
                decision = decision_take(owner, held.hold_id, answer)
                if answer.approves:
                    ledger.claim(held.hold_id)
                    calls.admit_approved(gateway, held.call, decision)
                closing.close(ledger.read(held.hold_id))


def connect_machines(owner: Actor) -> None:
    """Nobody is given their credentials."""
    for facts in content.MACHINES:
        machine_connect(owner, key=facts["name"], version=version("agentsettings"), **facts)


def work_on_a_machine(owner: Actor, work: content.Sitting, random: Random) -> None:
    machine, token = owner.workspace.machines.get(name=work.machine), vault.new_secret("run")
    started = Started(
        number=1,
        at=0,
        session=vault.digest(token),
        client=work.client,
        conversation="",
        remote=content.APP["repository"],
        branch=work.branch,
        commit=random.randbytes(20).hex(),
        model=work.model,
    )
    run = sessions.session_start(machine, started, now())
    attempt(owner, token, work.steps)
    if work.model:
        request = Tokens(model=work.model, input_tokens=120_000, output_tokens=2_500)
        sessions.session_use(run, [request] * len(work.steps), Catalog(owner.workspace), now())
    sessions.session_end(run, now())
    Machine.objects.filter(pk=machine.pk).update(last_seen_at=now())
