"""Receiving the zip for a plan or an apply, which may be far larger than any other upload."""

from functools import partial
from typing import IO
from zipfile import ZipFile, ZipInfo

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsettings.common import zips
from agentsettings.common.characters import storable
from agentsettings.common.configuration import IN_PARTS, MAX_BYTES, MAX_FILES
from agentsettings.common.errors import Refusal, Unavailable
from agentsettings.common.skill_files import MB
from agentsettings.web.limits import limit_for_django, with_bounded_body
from agentsettings.web.refusals import refuse_unread
from agentsettings.web.repeats import with_posts_finished
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import Token
from governor.gateway.database import Database
from profiles.formats.sources import SourceFile

MAY_PLAN = Token(Right.READ, services=True, role=Right.MANAGE)
MAY_APPLY = Token(Right.MANAGE, services=True)
ROUTES = {"/api/v1/plan": MAY_PLAN, "/api/v1/apply": MAY_APPLY}


def with_bounded_uploads(django: ASGIApp, database: Database) -> ASGIApp:
    """Django stores a body before it checks the token, so only a good token gets the extra room."""
    django = with_posts_finished(django)
    usual = with_bounded_body(django, limit_for_django, refuse_unread)
    roomy = with_bounded_body(django, partial(limit_for_django, upload=MAX_BYTES), refuse_unread)

    async def bounding(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] not in ROUTES:
            await usual(scope, receive, send)
            return
        try:
            is_admitted = await database(_is_admitted, Request(scope))
        except Unavailable as outage:
            await refuse_unread(scope, outage)(scope, receive, send)
            return
        if is_admitted:
            await roomy(scope, receive, send)
        else:  # Django words the refusal.
            await django(scope, _no_body, send)

    return bounding


def files_in(upload: IO[bytes]) -> list[SourceFile]:
    """Anything that cannot be read is an error, since its thing would seem deleted."""
    try:
        with ZipFile(upload) as archive:
            members = [m for m in archive.filelist if not (m.is_dir() or m.filename[:1] == ".")]
            _require_readable(members)
            return [
                SourceFile(storable(member.filename), zips.read_as_declared(archive, member))
                for member in members
            ]
    except zips.DAMAGE:
        raise ValidationError(zips.DAMAGED) from None


def _require_readable(members: list[ZipInfo]) -> None:
    if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
        too_much = f"over {MAX_FILES:,} files, or {MAX_BYTES // MB} MB"
        raise ValidationError(f"Unpacked, the zip is {too_much}. {IN_PARTS}")
    for member in members:
        if zips.is_link(member):
            raise ValidationError(f"{storable(member.filename)}: {zips.A_LINK}")
        if member.compress_type not in zips.BOUNDED_METHODS:
            raise ValidationError(zips.NOT_DEFLATE)


def _is_admitted(request: Request) -> bool:
    sent = HttpRequest()
    sent.META["HTTP_AUTHORIZATION"] = request.headers.get("authorization", "")
    try:
        return bool(ROUTES[request.scope["path"]](sent))
    except Refusal:
        return False


async def _no_body() -> Message:
    return {"type": "http.request"}
