"""A form that is sent twice acts once, and both requests get the same reply.

A repeat comes from the same browser with the same address, contents and submission id. The page's
script adds that id. Without it the form's CSRF token serves, which differs with every rendering.
"""

import asyncio
import base64
import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.crypto import salted_hmac
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsettings.web.connections import stepping_aside
from agentsettings.web.middleware import Middleware
from agentsettings.web.models import Submission
from agentsettings.web.refusals import refuse

KEPT_FOR = timedelta(minutes=5)
WAIT_SECONDS = 30
CSRF_FIELD = "csrfmiddlewaretoken"
UNFINISHED = (
    "You have already sent this, and it has not finished. Look in a new tab for its result."
)


class Receipt:
    """Names and encrypts a reply with keys made from its request, so only a repeat can read it."""

    def __init__(self, contents: str, cookies: Mapping[str, str]) -> None:
        browser = [cookies.get(settings.SESSION_COOKIE_NAME), cookies[settings.CSRF_COOKIE_NAME]]
        keys = salted_hmac(__name__, json.dumps([contents, browser]), algorithm="sha512").digest()
        self.key, self.cipher = keys[:32].hex(), Fernet(base64.urlsafe_b64encode(keys[32:]))

    def seal(self, reply: HttpResponse) -> str:
        cookies = [cookie.OutputString() for cookie in reply.cookies.values()]
        head = json.dumps([reply.status_code, dict(reply.headers), cookies])
        return self.cipher.encrypt(head.encode() + b"\n" + reply.content).decode()

    def unseal(self, sealed: str) -> HttpResponse:
        head, _, content = self.cipher.decrypt(sealed).partition(b"\n")
        status, headers, cookies = json.loads(head)
        reply = HttpResponse(content, status=status, headers=headers)
        for cookie in cookies:
            reply.cookies.load(cookie)
        return reply


class ActOnceMiddleware(Middleware):
    """Runs before the session and CSRF checks, since a sign-in changes both for its repeat."""

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if not (contents := _contents(request)):
            return self.get_response(request)
        Submission.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
        receipt, deadline = Receipt(contents, request.COOKIES), time.monotonic() + WAIT_SECONDS
        while True:
            submission, is_first = Submission.objects.get_or_create(key=receipt.key)
            if is_first:
                break
            if submission.reply:
                return receipt.unseal(submission.reply)
            if time.monotonic() >= deadline:
                return refuse(request, 409, UNFINISHED)
            with stepping_aside():  # The first request needs a turn to finish.
                time.sleep(0.1)

        reply = self.get_response(request)
        with suppress(DatabaseError):  # The view has acted, so its reply must still go out.
            if isinstance(reply, HttpResponse) and not _is_refusal(request, reply):
                _keep(reply, contents, request.COOKIES)
            else:
                submission.delete()  # It was refused, so it may be tried again.
        return reply


def with_posts_finished(application: ASGIApp) -> ASGIApp:
    """A second click makes the browser hang up, and Django would drop the first click's reply."""

    async def finishing(scope: Scope, receive: Receive, send: Send) -> None:
        has_body = False

        async def receive_body_only() -> Message:
            nonlocal has_body
            if has_body:
                await asyncio.Event().wait()
            message = await receive()
            has_body = not message.get("more_body")
            return message

        is_post = scope.get("method") == "POST"
        await application(scope, receive_body_only if is_post else receive, send)

    return finishing


def _contents(request: HttpRequest) -> str | None:
    """All that the request says, or None if it is not a form that a browser sends to act."""
    csrf_cookie = request.COOKIES.get(settings.CSRF_COOKIE_NAME)
    if request.method != "POST" or not csrf_cookie or request.path.startswith("/api/"):
        return None
    submission_id = request.POST.get("submission") or request.POST.get(CSRF_FIELD)
    if not submission_id or submission_id == csrf_cookie:
        return None
    fields = [field for field in request.POST.lists() if field[0] != CSRF_FIELD]
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            files.append([name, upload.name, hashlib.sha256(upload.read()).hexdigest()])
            upload.seek(0)
    return json.dumps([submission_id, request.get_full_path(), fields, files])


def _is_refusal(request: HttpRequest, reply: HttpResponse) -> bool:
    """The sign-in form comes back with its errors as a 200."""
    if reply.status_code == 200:
        return not request.user.is_authenticated
    return reply.status_code >= 400


def _keep(reply: HttpResponse, contents: str, cookies: Mapping[str, str]) -> None:
    """A repeat may come with the cookies that this reply sets, or still with the old ones."""
    renewed = {**cookies, **{name: cookie.value for name, cookie in reply.cookies.items()}}
    for jar in [cookies] if renewed == cookies else [cookies, renewed]:
        receipt = Receipt(contents, jar)
        Submission.objects.update_or_create({"reply": receipt.seal(reply)}, key=receipt.key)
