from governor.oauth.clients import registered
from governor.oauth.consents import consent_give
from governor.runs.models import Consent
from tests.routes.roles import ANYONE, MEMBER, READ_ONLY, SIGNED_IN
from tests.support.oauth import CALLBACK, CHALLENGE, CLIENT_ID

PAGES = {
    ".well-known/oauth-protected-resource/mcp": {"GET": ANYONE},
    ".well-known/oauth-authorization-server": {"GET": ANYONE},
    "oauth/register": {"POST": ANYONE},
    "oauth/authorize": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "oauth/token": {"POST": ANYONE},
    "oauth/revoke": {"POST": ANYONE},
    "w/{workspace}/settings/clients": READ_ONLY,
    "w/{workspace}/settings/clients/{client_run_id}/disconnect": {"POST": MEMBER},
}


class Subjects:
    @property
    def client_run_id(self):
        asked = {"redirect_uri": CALLBACK, "code_challenge": CHALLENGE}
        consent_give(self.holder, registered(CLIENT_ID), project="default", profile=None, **asked)
        return Consent.objects.latest("pk").pk
