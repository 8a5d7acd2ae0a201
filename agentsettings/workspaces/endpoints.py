"""What every API route inside a workspace shares."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.services.service_tokens import is_service_secret, service_authenticate
from agentsettings.workspaces.services.tokens import token_authenticate


class ApiRequest(HttpRequest):
    auth: Actor


class Token(HttpBearer):
    """Accepts an API token that holds `right`, before the request's body is looked at.

    It refuses a service token, unless `services` says that the route needs no person.
    `role` is a right that its holder's role must have, whatever the token's scope.
    """

    def __init__(self, right: Right, *, services: bool = False, role: Right = Right.READ) -> None:
        super().__init__()
        self.right, self.services, self.role = right, services, role

    @property
    def requirement(self) -> str:
        """Who may call the route, for its description in OpenAPI."""
        scope = {Right.READ: "read", Right.RUN: "run"}.get(self.right, "admin")
        holders = {Right.MANAGE: "an admin's or owner's", Right.OWN: "an owner's"}
        whose = holders.get(max(self.right, self.role), "a person's")
        or_service = ", or a service token," if self.services else ""
        return f"Needs {whose} token{or_service} with at least `{scope}` scope."

    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        find = service_authenticate if is_service_secret(token) else token_authenticate
        if actor := find(token):
            if not self.services:
                actor.require_person("do more than export, plan and apply")
            actor.require_role(self.role)
            actor.require(self.right)
        return actor
