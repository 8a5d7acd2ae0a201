"""A consent's life: it is given, its tokens are renewed, and it ends with its run."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, Throttled
from agentsettings.workspaces.access import Actor, find_actor, lock_workspace, why_barred
from agentsettings.workspaces.audit import Action
from governor.oauth.clients import Client
from governor.runs.audit import SYSTEM, record_on
from governor.runs.lifecycle.ending import end
from governor.runs.lifecycle.launching import announcement, run_launch
from governor.runs.models import Consent, ConsentToken, Run, Source, Status, TokenKind
from governor.runs.planning.plans import Task

LIFETIMES = {
    TokenKind.CODE: timedelta(minutes=5),
    TokenKind.ACCESS: timedelta(hours=1),
    TokenKind.REFRESH: timedelta(days=30),
}
# Two windows of one editor refresh at once, and a client asks again when a reply is lost.
GRACE = timedelta(minutes=1)
MAX_ACCESS_TOKENS = 120
PRUNED_AT_ONCE = 500


class ConsentAction(Action):
    GIVEN = "run.client_allowed", "allowed a client into"


@transaction.atomic
def consent_give(
    actor: Actor,
    client: Client,
    *,
    project: str,
    profile: str | None,
    redirect_uri: str,
    code_challenge: str,
) -> str:
    """Returns the code. Nobody ever learns the run's own token."""
    run = run_launch(
        actor,
        project=project,
        profile=profile,
        task=Task(interactive=True),
        source=Source.CLIENT,
        expires_at=timezone.now() + LIFETIMES[TokenKind.CODE],
    ).run
    if run.status == Status.BLOCKED:
        raise Conflict(announcement(run))
    consent = Consent.objects.create(
        run=run,
        client_id=client.client_id,
        client_name=client.name,
        redirect_uri=redirect_uri,
        code_challenge=code_challenge,
    )
    detail = {"client": client.name, "redirect_uri": redirect_uri}
    record_on(run, actor.user.email, ConsentAction.GIVEN, detail)
    _store(consent, TokenKind.CODE, code := vault.new_secret(TokenKind.CODE))
    return code


def find_token(secret: str, client_id: str) -> ConsentToken | None:
    """It may have been spent."""
    tokens = ConsentToken.objects.filter(digest=vault.digest(secret), expires_at__gt=timezone.now())
    token = tokens.select_related("consent").first()
    return token if token and token.consent.client_id == client_id else None


@transaction.atomic
def token_exchange(token: ConsentToken, *, access: str, refresh: str) -> bool:
    """Spends a code or a refresh token on a new pair. False if it is worth nothing any more."""
    consent, run, now = token.consent, _locked_run(token.consent), timezone.now()
    if not run.has_live_token or find_actor(run.person, run.workspace.slug) is None:
        return False
    if why_barred(run.person, run.workspace):  # The client then sends its person to sign in.
        return False
    unspent = consent.tokens.filter(kind=token.kind, spent_at=None)
    if unspent.filter(pk=token.pk).exists():
        # Also those that a race left beside it, so that no second line of tokens can live on.
        unspent.update(spent_at=now)
    elif not consent.tokens.filter(pk=token.pk, spent_at__gt=now - GRACE).exists():
        reason = f"Its {token.kind} token was used twice, so someone else may have had it."
        end(run, SYSTEM, Status.CANCELLED, reason)
        return False
    elif token.kind == TokenKind.CODE:
        return False
    if (
        consent.tokens.filter(kind=TokenKind.ACCESS, expires_at__gt=now).count()
        >= MAX_ACCESS_TOKENS
    ):
        raise Throttled(f"A client may refresh {MAX_ACCESS_TOKENS} times an hour.")
    _store(consent, TokenKind.ACCESS, access)
    run.expires_at = _store(consent, TokenKind.REFRESH, refresh).expires_at
    run.save(update_fields=["expires_at"])
    return True


@transaction.atomic
def consent_revoke(consent: Consent) -> None:
    run = _locked_run(consent)
    end(run, run.person.email, Status.CANCELLED, "Its client signed out.")


def connected_clients(actor: Actor) -> QuerySet[Run]:
    """Those with a pasted token too."""
    runs = Run.objects.visible_to(actor).unfinished().filter(source=Source.CLIENT)
    return runs.select_related("consent", "person", "profile", "project").defer("plan")


def forget_expired_tokens() -> None:
    expired = ConsentToken.objects.filter(expires_at__lte=timezone.now())
    if ids := list(expired.values_list("pk", flat=True)[:PRUNED_AT_ONCE]):
        ConsentToken.objects.filter(pk__in=ids).delete()


def _store(consent: Consent, kind: TokenKind, secret: str) -> ConsentToken:
    expires_at = timezone.now() + LIFETIMES[kind]
    return consent.tokens.create(kind=kind, digest=vault.digest(secret), expires_at=expires_at)


def _locked_run(consent: Consent) -> Run:
    lock_workspace(consent.run.workspace_id)
    consent.run.refresh_from_db()
    return consent.run
