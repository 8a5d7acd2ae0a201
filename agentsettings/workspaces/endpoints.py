"""What every API route inside a workspace shares."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.services.tokens import token_authenticate


class ApiRequest(HttpRequest):
    auth: Actor


class Token(HttpBearer):
    """Accepts an API token that holds `right`, before the request's body is looked at."""

    def __init__(self, right: Right) -> None:
        super().__init__()
        self.right = right

    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        if actor := token_authenticate(token):
            actor.require(self.right)
        return actor
