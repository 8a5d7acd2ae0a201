import json
from functools import partialmethod

from django.test import Client

from agentsettings.workspaces.scim.services import token_issue

CORE = "urn:ietf:params:scim:schemas:core:2.0"


class Scim:
    """An identity provider with a fresh SCIM token of the owner's workspace."""

    def __init__(self, owner):
        self.token = token_issue(owner)
        self.client = Client(headers={"Authorization": f"Bearer {self.token}"})

    def request(self, method, path, body=None):
        data = body if isinstance(body, bytes) else "" if body is None else json.dumps(body)
        return self.client.generic(method, f"/scim/v2{path}", data, "application/scim+json")

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")
    put = partialmethod(request, "PUT")
    delete = partialmethod(request, "DELETE")

    def patch(self, path, *operations):
        schemas = ["urn:ietf:params:scim:api:messages:2.0:PatchOp"]
        return self.request("PATCH", path, {"schemas": schemas, "Operations": operations})

    def user(self, name, /, **more):
        """Provisions someone, and returns their path."""
        return self._create("User", userName=name, **more)

    def group(self, name, *users, **more):
        members = [{"value": id_in(path)} for path in users]
        return self._create("Group", displayName=name, members=members, **more)

    def set_active(self, user, active):
        return self.patch(user, {"op": "replace", "value": {"active": active}})

    def _create(self, kind, **attributes):
        reply = self.post(f"/{kind}s", {"schemas": [f"{CORE}:{kind}"], **attributes})
        assert reply.status_code == 201, reply.content
        return f"/{kind}s/{reply.json()['id']}"


def id_in(path):
    return path.rpartition("/")[2]
