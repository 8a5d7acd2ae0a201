"""A log of awkward values that is sealed, amended and partly expired. Runs in a site's process."""

import json
from datetime import timedelta

from django.utils import timezone

from agentsettings.workspaces.access import actors_of
from agentsettings.workspaces.chain import retention, verifying
from agentsettings.workspaces.chain.amending import amend
from agentsettings.workspaces.chain.sealing import seal_new_events
from agentsettings.workspaces.models import User
from agentsettings.workspaces.services.workspaces import workspace_create, workspace_update
from tests.backup.contents import TEXT
from tests.support.cast import make_user

NUMBERS = [1.0, -0.0, 0.1 + 0.2, 1e-7, 1e16, 1e23, 1.5e300, 5e-324, 2**70, True]


def fill():
    owner = workspace_create(make_user("owner"), name="Acme")
    events, now = owner.workspace.audit_events, timezone.now()
    events.update(created_at=now - timedelta(days=40))
    for detail in [{"z": NUMBERS, "aa": {TEXT: None}}, {"nul\0": "a\0b\ud800", "nul0": 1}]:
        events.create(target=f"{TEXT}\0", detail=detail, created_at=now.replace(microsecond=0))
    workspace_update(owner, audit_retention_days=30)
    seal_new_events()
    amend(events.filter(action=""), outcome="failed")
    retention.delete_expired_events()


def seal_and_verify():
    (owner,) = actors_of(User.objects.get())
    seal_new_events()
    stretch = verifying.verify(owner)
    heads = [seal.head for seal in owner.workspace.seals.all()]
    print(json.dumps([[each.message for each in stretch.problems], stretch.events, heads]))
