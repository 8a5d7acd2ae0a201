"""A runner's token only claims. Each claim then has a secret of its own, for that run alone."""

from datetime import timedelta

from django.http import HttpRequest
from django.utils import timezone
from ninja.security import HttpBearer

from agentsettings.api import Token
from agentsettings.workspaces import bearer
from agentsettings.workspaces.access import Actor, Right
from governor.runs.queue.models import Claim, Runner, RunnerToken

# A runner still reports what a cancelled run used.
AFTER_THE_END = timedelta(hours=1)


class RunnerRequest(HttpRequest):
    auth: RunnerToken


class ExecutorRequest(HttpRequest):
    auth: Actor | Claim


class RunnerBearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> RunnerToken | None:
        tokens = RunnerToken.objects.filter(digest=bearer.digest(token), revoked_at=None)
        return tokens.exclude(issued_by__is_active=False).first()


class TokenOrClaim(HttpBearer):
    def __init__(self, right: Right) -> None:
        super().__init__()
        self.api_token = Token(right)

    def authenticate(self, request: HttpRequest, token: str) -> Actor | Claim | None:
        return self.api_token.authenticate(request, token) or _claim(token)


def _claim(secret: str) -> Claim | None:
    now = timezone.now()
    claims = Claim.objects.filter(digest=bearer.digest(secret), runner__token__revoked_at=None)
    if claim := claims.exclude(run__ended_at__lt=now - AFTER_THE_END).first():
        Runner.objects.filter(pk=claim.runner_id).update(last_seen_at=now)
    return claim
