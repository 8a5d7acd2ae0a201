"""Holding a session to a profile's Fixed model, as far as its client shows which it uses."""

from governor.protocol.model_names import is_same
from governor.runner.everyday.clients.base import Happening
from governor.runner.everyday.helper.sessions import Session

UNDECIDED = {"", "auto", "default", "unknown"}


def objection(fixed: str | None, session: Session, happening: Happening) -> str:
    """Usage comes after the fact, so it stops only calls, and only those of the same turn.

    A client also uses small models for errands, so one request to the right model is enough.
    """
    told = [happening.model]
    if happening.kind == "call" and not happening.model:
        told = session.turns_models or [session.announced_model]
    told = [name for name in told if name.lower() not in UNDECIDED]
    if not fixed or not told or any(is_same(fixed, name) for name in told):
        return ""
    return f"The profile fixes the model at {fixed}, but this is {told[-1]}. Switch to {fixed}."


def notes(fixed: str | None, session: Session, happening: Happening) -> list[str]:
    if not fixed:
        return []
    others = [name for name in session.turns_models if not is_same(fixed, name)]
    found = [f"It used {name}, though the profile fixes the model at {fixed}." for name in others]
    if happening.kind == "call" and happening.model.lower() in UNDECIDED:
        found.append(
            f"Its client does not say beforehand whether it uses the Fixed model, {fixed}."
        )
    return found
