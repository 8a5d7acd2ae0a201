"""What GitHub sends when a pull request is closed or reopened."""

import hmac
import json
from urllib.parse import urlencode
from uuid import uuid4

from django.test import Client
from django.utils import timezone


def pull(what, number=1, branch="fix", head="Acme/shop", **more):
    def side(ref, name):
        return {"ref": ref, "repo": name and {"full_name": name, "default_branch": "trunk"}}

    now = timezone.now().isoformat()
    return {
        "action": "reopened" if what == "reopened" else "closed",
        "pull_request": {
            "html_url": f"https://github.com/Acme/shop/pull/{number}",
            "merged": what == "merged",
            "created_at": now,
            "updated_at": now,
            "closed_at": None if what == "reopened" else now,
            "head": side(branch, head),
            "base": side("trunk", "Acme/shop"),
        }
        | more,
    }


def deliver(url, secret, payload):
    body = urlencode({"payload": json.dumps(payload)}).encode()
    headers = {
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest(),
        "X-GitHub-Delivery": str(uuid4()),
        "X-GitHub-Event": "pull_request",
    }
    return Client().post(url, body, "application/x-www-form-urlencoded", headers=headers)
