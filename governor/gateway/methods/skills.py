"""Skills for the run's machine, which keeps them as folders. See `governor/protocol/skills.py`."""

import base64
from collections.abc import Iterable

from django.db.models import QuerySet

from agentsettings.common.autonomy import Effect
from agentsettings.common.characters import storable
from agentsettings.common.skill_files import MAX_FILE_BYTES
from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from capabilities.models import Skill, SkillFile
from governor.gateway.budgets import take_skill_room
from governor.gateway.builtins.skills import readable
from governor.gateway.database import Database
from governor.gateway.judging import Request, judge_as
from governor.gateway.sessions import Session
from governor.gateway.transport.exchange import Exchange
from governor.gateway.transport.messages import Message
from governor.protocol.skills import MOST_DIGESTS, BundledFile, Offer, OfferedSkill, Use

MOST_NAMES = 10_000
# A run that has more instructions than this reads the rest with `skill.read`.
MOST_CHARACTERS = 2_000_000


async def offer(database: Database, exchange: Exchange) -> Json:
    names = _texts(exchange.message, "names", MOST_NAMES)
    return dict(await database(_offer, exchange.session, names))


async def contents(database: Database, exchange: Exchange) -> Json:
    digests = _texts(exchange.message, "digests", MOST_DIGESTS)
    return {"contents": await database(_contents, exchange.session, digests)}


async def use(database: Database, exchange: Exchange) -> Json:
    names = _texts(exchange.message, "names", MOST_NAMES)
    if type(wanted := exchange.message.params.get("characters")) is not int or wanted < 0:
        raise RpcError(wire.INVALID_PARAMS, "“characters” must be 0 or more.")
    return dict(await database.write(_use, exchange.session, names, wanted))


def _offer(session: Session, names: list[str]) -> Offer:
    skills = _allowed(session, names)
    files: dict[int, list[BundledFile]] = {}
    for file in SkillFile.objects.filter(skill__in=skills):
        files.setdefault(file.skill_id, []).append(
            BundledFile(
                path=file.path, sha256=file.sha256, size=file.size, executable=file.executable
            )
        )
    offered, room = [], MOST_CHARACTERS
    for skill in skills.iterator(50):
        text = skill.instructions
        fits = len(text) <= min(room, session.access.skills.chars_per_call)
        is_given = fits and not any(secret in text for secret in session.secrets)
        room -= len(text) * is_given
        offered.append(
            OfferedSkill(
                name=skill.name,
                description=skill.description or skill.label,
                instructions=text if is_given else None,
                files=files.get(skill.pk, []),
            )
        )
    return Offer(skills=offered)


def _contents(session: Session, digests: list[str]) -> dict[str, str]:
    files = SkillFile.objects.filter(skill__in=_allowed(session), sha256__in=digests)
    chosen, room = [], MAX_FILE_BYTES
    for file in {file.sha256: file for file in files}.values():
        if file.size <= room:
            chosen.append(file.pk)
            room -= file.size
    rows = SkillFile.objects.filter(pk__in=chosen).values_list("sha256", "content")
    return {digest: base64.b64encode(content).decode() for digest, content in rows}


def _use(session: Session, names: list[str], wanted: int) -> Use:
    gone = set(names) - set(_allowed(session, names).values_list("name", flat=True))
    return Use(gone=sorted(gone), room=0 if gone else take_skill_room(session, wanted))


def _allowed(session: Session, among: Iterable[str] | None = None) -> QuerySet[Skill]:
    """A folder gives what `skill.read` would, so a rule against that call holds for it too."""
    skills, tool = readable(session), session.inventory.find("skill.read")
    assert tool is not None

    def is_allowed(name: str) -> bool:
        call = judge_as(tool, session, Request(tool.name, {"name": name}))
        return call.verdict.effect is Effect.ALLOW

    asked = skills if among is None else skills.filter(name__in=among)
    names = asked.values_list("name", flat=True)
    return skills.filter(name__in=list(filter(is_allowed, names)))


def _texts(message: Message, key: str, most: int) -> list[str]:
    given = message.params.get(key)
    if not isinstance(given, list) or len(given) > most or {*map(type, given)} - {str}:
        raise RpcError(wire.INVALID_PARAMS, f"“{key}” must be a list of at most {most:,} strings.")
    return list(map(storable, given))
