from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest

from agentsettings.web.rendering import server_url
from agentsettings.workspaces.mail import mail_reset_link
from agentsettings.workspaces.models import User


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def send_password_reset_mail(self, user: User, email: str, context: dict[str, Any]) -> None:
        # In the background, so that the reply does not tell whether the address has an account.
        mail_reset_link.enqueue(user.pk, server_url(self.request))

    def lift_sign_in_lock(self, user: User) -> None:
        # After a reset, allauth does this only for the addresses in its own table, which is empty.
        self._delete_login_attempts_cached_email(self.request, email=user.email)

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        # allauth adds the Host header, where each made-up port would earn five more guesses.
        return str(credentials.get("email", credentials.get("username", ""))).lower()
