"""Connecting a workspace to a Slack app, and people to their Slack users."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import partial

from django.core import signing
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.crypto import constant_time_compare

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, NotFound
from agentsettings.common.validation import require_storable
from agentsettings.workspaces import audit
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import Actor, Right, writing
from governor.triggers.models import SlackApp, SlackLink

OFFER_LIFETIME = timedelta(minutes=10)
BAD_OFFER = "This link has expired or is not valid. Use the command in Slack to get a new one."


class ChatAction(audit.Action):
    SECRET_SET = "slack.secret_set", "set the Slack signing secret of"
    SUSPENDED = "slack.suspended", "suspended Slack commands in"
    DISCONNECTED = "slack.disconnected", "disconnected Slack from"
    LINKED = "slack.linked", "linked Slack user"
    UNLINKED = "slack.unlinked", "unlinked Slack user"


@dataclass(frozen=True)
class SlackUser:
    team_id: str
    user_id: str
    label: str


def app_of(actor: Actor) -> SlackApp | None:
    return SlackApp.objects.filter(workspace=actor.workspace).first()


def visible_links(actor: Actor) -> QuerySet[SlackLink]:
    links = SlackLink.objects.filter(app__workspace=actor.workspace).select_related("person")
    return links if actor.is_admin else links.filter(person=actor.user)


def signing_secret_set(actor: Actor, secret: str) -> None:
    require_storable({"secret": secret})
    with writing(actor, Right.MANAGE):
        if _is_stored_already(app_of(actor), secret):  # Whoever set it still knows it.
            raise ValidationError({"secret": "This is the present secret. Regenerate it in Slack."})
        stored = {"ciphertext": vault.encrypt(secret), "set_by": actor.user, "is_suspended": False}
        SlackApp.objects.update_or_create(workspace=actor.workspace, defaults=stored)
        audit.record(actor, ChatAction.SECRET_SET, actor.workspace)


def slack_disconnect(actor: Actor) -> None:
    with writing(actor, Right.MANAGE):
        if app := app_of(actor):
            app.delete()
            audit.record(actor, ChatAction.DISCONNECTED, actor.workspace)


def offer_for(app: SlackApp, user: SlackUser) -> str:
    """A signed value for a link. It proves that whoever opens the link is this Slack user."""
    return signing.dumps(asdict(user), salt=_salt(app))


def read_offer(actor: Actor, offer: str) -> tuple[SlackApp, SlackUser]:
    if (app := app_of(actor)) is None:
        raise ValidationError(BAD_OFFER)
    try:
        return app, SlackUser(**signing.loads(offer, salt=_salt(app), max_age=OFFER_LIFETIME))
    except signing.BadSignature:
        raise ValidationError(BAD_OFFER) from None


def link_create(actor: Actor, offer: str) -> SlackLink:
    with writing(actor, Right.RUN):
        app, user = read_offer(actor, offer)
        link, is_new = app.links.get_or_create(
            team_id=user.team_id,
            user_id=user.user_id,
            defaults={"person": actor.user, "label": user.label},
        )
        if link.person != actor.user:
            raise Conflict("That Slack user is linked to someone else, who must unlink it first.")
        if is_new:
            audit.record(actor, ChatAction.LINKED, link)
    return link


def link_delete(actor: Actor, link_id: int) -> None:
    with writing(actor, Right.RUN):
        if (link := visible_links(actor).filter(pk=link_id).first()) is None:
            raise NotFound("There is no such link.")
        audit.record(actor, ChatAction.UNLINKED, link, {"person": link.person.email})
        link.delete()


def held_in_slack(change: Change) -> Iterator[Holding]:
    actor = change.actor
    if (app := app_of(actor)) is None:
        return
    for link in app.links.filter(person=change.person):
        unlink = partial(link_delete, actor, link.pk)
        yield Holding(f"The Slack user {link} is unlinked.", unlink, is_personal=True)
    # Whoever knows the signing secret can send commands as anyone who is linked.
    if app.set_by == change.person and not app.is_suspended:
        fate = "Slack commands stop until an admin sets a new signing secret."
        yield Holding(fate, partial(_suspend, actor, app), Right.MANAGE)


def _suspend(actor: Actor, app: SlackApp) -> None:
    app.is_suspended = True
    app.save(update_fields=["is_suspended"])
    audit.record(actor, ChatAction.SUSPENDED, actor.workspace)


def _salt(app: SlackApp) -> str:
    return f"slack-link:{app.pk}"


def _is_stored_already(app: SlackApp | None, secret: str) -> bool:
    with suppress(Conflict):  # The encryption key was lost, so accept the same secret again.
        return app is not None and constant_time_compare(vault.decrypt(app.ciphertext), secret)
    return False
