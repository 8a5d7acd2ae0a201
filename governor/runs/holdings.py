"""The runs that end with an API token, or with their person's role or password."""

from collections.abc import Iterator
from functools import partial

from django.db.models import Q
from django.template.defaultfilters import pluralize

from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import ApiToken
from agentsettings.workspaces.services.holdings import Change, Holding
from governor.runs.ending import cancel_all, cancel_with_descendants
from governor.runs.models import Purpose, Run, Status

# No runner executes these, so their tokens were handed to whoever held the account.
LOCAL = Q(status=Status.RUNNING, claims=None)
AUDIT = Q(purpose=Purpose.AUDIT)


def cancel_runs_of_token(actor: Actor, token: ApiToken) -> None:
    launched = Run.objects.unfinished().filter(api_token=token)
    cancel_all(launched, actor.user.email, "The API token that launched it was revoked.")


def runs_held(change: Change) -> Iterator[Holding]:
    actor = change.actor
    left = Run.objects.unfinished().filter(workspace=actor.workspace, person=change.person)
    for kind, which, needs in [
        ("proposal audit", Q(owners_only=True), Right.OWN),
        ("golden-set", AUDIT, Right.MANAGE),
        ("local or connected", LOCAL, Right.RUN),
        ("unfinished", Q(), Right.RUN),
    ]:
        if ids := list(left.filter(which).values_list("pk", flat=True)):
            left = left.exclude(pk__in=ids)
            runs = Run.objects.filter(pk__in=ids)
            yield Holding(
                f"{len(ids):,} {kind} {pluralize(len(ids), 'run is,runs are')} cancelled.",
                partial(
                    cancel_with_descendants if needs > Right.RUN else cancel_all,
                    runs,
                    actor.user.email,
                    change.reason,
                ),
                needs,
                is_personal=which is LOCAL,
            )
