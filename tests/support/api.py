import json
from functools import partialmethod

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from agentsettings.workspaces.models import Scope
from agentsettings.workspaces.services.service_tokens import (
    service_authenticate,
    service_token_issue,
)
from agentsettings.workspaces.services.tokens import token_create


class Api:
    """The HTTP API, with a fresh token of the actor's."""

    def __init__(self, actor, scope=Scope.ADMIN):
        self.token = token_create(actor, name="tests", scope=scope, days=1)
        self.client = Client(headers={"Authorization": f"Bearer {self.token}"})

    def request(self, method, path, body=None):
        """`body` is sent as JSON, unless it is bytes already. Bytes within it are uploaded."""
        if isinstance(body, dict) and bytes in map(type, body.values()):
            form = {k: SimpleUploadedFile(k, v) if type(v) is bytes else v for k, v in body.items()}
            data = encode_multipart(BOUNDARY, form)
            return self.client.generic(method, f"/api/v1{path}", data, MULTIPART_CONTENT)
        data = body if isinstance(body, bytes) else "" if body is None else json.dumps(body)
        return self.client.generic(method, f"/api/v1{path}", data, "application/json")

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")
    patch = partialmethod(request, "PATCH")
    delete = partialmethod(request, "DELETE")


class ServiceApi(Api):
    """With a fresh service token, which `actor` acts as."""

    def __init__(self, issuer, scope=Scope.ADMIN, name="ci", **more):
        self.token = service_token_issue(issuer, name=name, scope=scope, days=1, **more)
        self.client = Client(headers={"Authorization": f"Bearer {self.token}"})
        self.actor = service_authenticate(self.token)
