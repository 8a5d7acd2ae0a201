"""The endpoint that Slack posts a slash command to, and the API's view of the connection."""

import hashlib
import hmac
import logging
import re
import time
from datetime import datetime, timedelta
from typing import Any
from xml.sax.saxutils import escape, unescape

from django import forms
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from django_tasks import task
from ninja import Field, Query, Router, Schema

from agentsettings.common import vault
from agentsettings.common.errors import Forbidden, Refusal, explain
from agentsettings.web.api import Page, Window
from agentsettings.web.rendering import absolute_url
from agentsettings.workspaces.access import Actor, find_actor, lock_workspace, require_admitted
from agentsettings.workspaces.endpoints import ApiRequest
from governor.runs.models import Source, Status
from governor.triggers.chat import SlackUser, offer_for, visible_links
from governor.triggers.models import SeenRequest, SlackApp
from governor.triggers.terminal import Reply, line_execute

SIGNATURE_LIFETIME = timedelta(minutes=5)
# After this long Slack tells the sender that the command failed, so people send it again.
PATIENCE_SECONDS = 3
# The same command within this time starts no second run, unless the first one ended badly.
REPEAT_WINDOW = timedelta(minutes=2)
WORTH_REPEATING = [Status.BLOCKED, Status.FAILED, Status.CANCELLED]
RESPONSE_URLS = "https://hooks.slack.com/"
FORM = "application/x-www-form-urlencoded"

logger = logging.getLogger(__name__)
router = Router(tags=["chat"])


class Sender(forms.Form):
    team_id = forms.CharField(max_length=32)
    user_id = forms.CharField(max_length=32)
    team_domain = forms.CharField(max_length=100, required=False)
    user_name = forms.CharField(max_length=100, required=False)

    def as_user(self) -> SlackUser:
        sent = self.cleaned_data
        name, team = sent["user_name"] or sent["user_id"], sent["team_domain"] or sent["team_id"]
        return SlackUser(sent["team_id"], sent["user_id"], f"@{name} in {team}")


class SlackLinkOut(Schema):
    person: str = Field(alias="person.email")
    team_id: str
    user_id: str
    created_at: datetime


@csrf_exempt
@require_POST
def slash_command(request: HttpRequest, workspace: str) -> HttpResponse:
    if request.content_type != FORM:
        return JsonResponse({"detail": f"A slash command is sent as {FORM}."}, status=415)
    try:
        app = _authenticate(request, workspace)
    except Forbidden as refusal:
        return JsonResponse({"detail": str(refusal)}, status=401)
    if not (sender := Sender(request.POST)).is_valid():
        return JsonResponse({"detail": f"Not valid: {', '.join(sender.errors)}."}, status=422)
    try:
        text = _answer(request, app, sender.as_user())
    except (Refusal, ValidationError) as error:  # Slack shows a reply only if its status is 200.
        text = explain(error)
    message = {"response_type": "ephemeral", "text": escape(text), "mrkdwn": False}
    waited = time.time() - int(request.headers["X-Slack-Request-Timestamp"])
    url = request.POST.get("response_url", "")
    if waited > PATIENCE_SECONDS and url.startswith(RESPONSE_URLS) and url.isprintable():
        reply_late.enqueue(url, message)
    return JsonResponse(message)


@task()  # Queued tasks name it by its dotted path, so moving it takes a migration.
def reply_late(response_url: str, message: dict[str, Any]) -> None:
    import httpx2  # Few workers ever need it.

    try:
        httpx2.post(response_url, json=message, timeout=10).raise_for_status()
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        # The error's text is not logged: it quotes the URL, with which anyone can post to Slack.
        logger.warning("Could not send Slack a late reply: %s", type(error).__name__)


def forget_old_requests() -> None:
    # A signature is valid both before and after its timestamp, and nodes' clocks differ.
    SeenRequest.objects.filter(seen_at__lt=timezone.now() - 3 * SIGNATURE_LIFETIME).delete()


@router.get("/slack-links", response=Page[SlackLinkOut])
def list_slack_links(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    """Which Slack user is which member. A member sees their own, and admins see all."""
    return window.of(visible_links(request.auth))


def _authenticate(request: HttpRequest, workspace: str) -> SlackApp:
    timestamp = request.headers.get("X-Slack-Request-Timestamp", "")
    is_number = re.fullmatch(r"[0-9]{1,12}", timestamp)
    if not is_number or abs(time.time() - int(timestamp)) > SIGNATURE_LIFETIME.total_seconds():
        raise Forbidden("X-Slack-Request-Timestamp is missing, or over five minutes from now.")
    if app := SlackApp.objects.filter(workspace__slug=workspace).first():
        expected = _signature_of(vault.decrypt(app.ciphertext), timestamp, request.body)
        if constant_time_compare(expected, request.headers.get("X-Slack-Signature", "")):
            return app
    raise Forbidden("X-Slack-Signature does not match. Check the secret under Workspace → Slack.")


def _signature_of(secret: str, timestamp: str, body: bytes) -> str:
    return (
        "v0=" + hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, "sha256").hexdigest()
    )


def _answer(request: HttpRequest, app: SlackApp, user: SlackUser) -> str:
    if app.is_suspended:
        raise Forbidden("Commands are suspended until an admin sets a new signing secret.")
    seen, is_new = SeenRequest.objects.get_or_create(signature=request.headers["X-Slack-Signature"])
    if not is_new:
        return "This command has already been handled."
    workspace = app.workspace
    link = app.links.filter(team_id=user.team_id, user_id=user.user_id).first()
    if link is None:
        url = absolute_url(request, f"{workspace.url('slack_link')}?offer={offer_for(app, user)}")
        return f"Link your Slack user within ten minutes, then send the command again: {url}"
    if (actor := find_actor(link.person, workspace.slug)) is None:
        raise Forbidden("The account that your Slack user is linked to is no longer active.")
    require_admitted(actor.user, actor.workspace)
    reply = _execute_once(actor, unescape(request.POST.get("text", "")), seen)
    if reply.run is None:
        return reply.text
    return f"{reply.text} {absolute_url(request, workspace.url('run', reply.run.pk))}"


@transaction.atomic
def _execute_once(actor: Actor, line: str, seen: SeenRequest) -> Reply:
    """A repeated command waits for the first, and its reply links to the first one's run."""
    lock_workspace(actor.workspace.pk)
    command = hashlib.sha256(repr([actor.workspace.pk, actor.user.pk, line]).encode()).hexdigest()
    recent = SeenRequest.objects.filter(command=command, seen_at__gt=timezone.now() - REPEAT_WINDOW)
    first = recent.exclude(run__status__in=WORTH_REPEATING).first()
    if first and first.run:
        text = f"You sent this a moment ago, and it started {first.run}. No other was started."
        return Reply(text, first.run)
    reply = line_execute(actor, line, Source.CHAT)
    if reply.run:
        seen.command, seen.run = command, reply.run
        seen.save(update_fields=["command", "run"])
    return reply
