"""The endpoint that Slack posts a slash command to."""

import hmac
import re
import time
from datetime import timedelta
from xml.sax.saxutils import escape, unescape

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from agentsettings.errors import Forbidden, Refusal, explain
from agentsettings.web.rendering import absolute_url
from agentsettings.workspaces.access import find_actor
from capabilities import vault
from governor.runs.chat.models import SeenRequest, SlackApp
from governor.runs.chat.services import SlackUser, offer_for
from governor.runs.models import Source
from governor.runs.terminal.lines import line_execute

WINDOW = timedelta(minutes=5)
FORM = "application/x-www-form-urlencoded"


class Sender(forms.Form):
    team_id = forms.CharField(max_length=32)
    user_id = forms.CharField(max_length=32)
    team_domain = forms.CharField(max_length=100, required=False)
    user_name = forms.CharField(max_length=100, required=False)

    def as_user(self) -> SlackUser:
        sent = self.cleaned_data
        name, team = sent["user_name"] or sent["user_id"], sent["team_domain"] or sent["team_id"]
        return SlackUser(sent["team_id"], sent["user_id"], f"@{name} in {team}")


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
    return JsonResponse({"response_type": "ephemeral", "text": escape(text), "mrkdwn": False})


def signature_of(secret: str, timestamp: str, body: bytes) -> str:
    return (
        "v0=" + hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, "sha256").hexdigest()
    )


def forget_old_requests() -> None:
    # The window reaches both ways from a timestamp, and nodes' clocks differ.
    SeenRequest.objects.filter(seen_at__lt=timezone.now() - 3 * WINDOW).delete()


def _authenticate(request: HttpRequest, workspace: str) -> SlackApp:
    timestamp = request.headers.get("X-Slack-Request-Timestamp", "")
    is_number = re.fullmatch(r"[0-9]{1,12}", timestamp)
    if not is_number or abs(time.time() - int(timestamp)) > WINDOW.total_seconds():
        raise Forbidden("X-Slack-Request-Timestamp is missing, or over five minutes from now.")
    if app := SlackApp.objects.filter(workspace__slug=workspace).first():
        expected = signature_of(vault.decrypt(app.ciphertext), timestamp, request.body)
        if constant_time_compare(expected, request.headers.get("X-Slack-Signature", "")):
            return app
    raise Forbidden("X-Slack-Signature does not match. Check the signing secret under Slack.")


def _answer(request: HttpRequest, app: SlackApp, user: SlackUser) -> str:
    _, is_new = SeenRequest.objects.get_or_create(signature=request.headers["X-Slack-Signature"])
    if not is_new:
        return "This command has already been handled."
    workspace = app.workspace
    link = app.links.filter(team_id=user.team_id, user_id=user.user_id).first()
    if link is None:
        url = absolute_url(request, f"{workspace.url('slack_link')}?offer={offer_for(app, user)}")
        return f"Link your Slack user within ten minutes, then send the command again: {url}"
    if (actor := find_actor(link.person, workspace.slug)) is None:
        raise Forbidden("The account that your Slack user is linked to is no longer active.")
    reply = line_execute(actor, unescape(request.POST.get("text", "")), Source.CHAT)
    if reply.run is None:
        return reply.text
    return f"{reply.text} {absolute_url(request, workspace.url('run', reply.run.pk))}"
