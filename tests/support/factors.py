"""An authenticator app, which shares no code with the server's check."""

import time
from base64 import b32decode

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.urls import reverse

from agentsettings.workspaces.access import begin_change
from agentsettings.workspaces.models import SignIn, Workspace
from tests.support.cast import PASSWORD
from tests.support.pages import html


def code_for(key, steps_ahead=0):
    return TOTP(b32decode(key), 6, SHA1(), 30).generate(time.time() + 30 * steps_ahead).decode()


def add_factor(pages):
    """Returns the app's key and the recovery codes."""
    form = pages.client.get(reverse("second_factor"))
    key = html(form).pre.text
    shown = pages.submit(form, "form", code=code_for(key), password=PASSWORD)
    return key, html(shown).pre.text.split()


def require_factor(workspace, requirement=SignIn.SECOND_FACTOR):
    """Bars everyone who has none, even an owner."""
    Workspace.objects.filter(pk=workspace.pk).update(sign_in=requirement)
    begin_change(workspace.pk)
