"""Where a channel's URL leads, through the small part of Apprise that is safe to offer.

Apprise is slow to import, so only the functions that need it do. No message here quotes a URL.
"""

from typing import Any

from django.core.exceptions import ValidationError

from capabilities.upstream import addresses
from governor.inbox.notifications.models import Service
from governor.inbox.notifications.senders import SENDERS

SLACK_WEBHOOKS = "https://hooks.slack.com/services/"
SCHEMES = {
    "slack": Service.SLACK,
    "mailto": Service.EMAIL,
    "mailtos": Service.EMAIL,
    "json": Service.WEBHOOK,
    "jsons": Service.WEBHOOK,
}
# Apprise's other options can read the server's files, follow redirects or contact other hosts.
EMAIL_OPTIONS = {"from", "name", "to", "cc", "bcc", "smtp", "mode", "user", "pass"}
# "+Name" is a header, and "-name" a query parameter. A "+" may have been decoded as a space.
WEBHOOK_OPTION_PREFIXES = ("+", " ", "-")


class Undelivered(Exception):
    pass


class Destination:
    def __init__(self, url: str) -> None:
        if url.startswith(SLACK_WEBHOOKS):
            url = "slack://" + url.removeprefix(SLACK_WEBHOOKS)
        scheme = url.partition("://")[0].lower()
        if scheme not in SCHEMES:
            schemes = ", ".join(f"{name}://" for name in SCHEMES)
            raise _invalid(f"Use a Slack webhook's address, or start with one of {schemes}.")
        self.service = SCHEMES[scheme]
        self._plugin = self._load(url)

    def public_address(self) -> str | None:
        """None for Slack, whose host the URL cannot choose. Raises `addresses.Private`."""
        if self.service is Service.SLACK:
            return None
        host = self._plugin.smtp_host if self.service is Service.EMAIL else self._plugin.host
        try:
            return addresses.public_address(host.strip("[]"))
        except addresses.Unresolved:
            raise Undelivered("The host's name does not resolve.") from None

    def send(self, title: str, body: str, address: str | None) -> None:
        """With an `address`, the message goes there, whatever the host's name now resolves to."""
        if not SENDERS[self.service](self._plugin, title, body, address):
            raise Undelivered("The service could not be reached, or refused the message.")

    def _load(self, url: str) -> Any:
        from apprise import Apprise, AppriseAsset
        from apprise.plugins import url_to_dict
        from apprise.plugins.slack import SlackMode

        incomplete = _invalid(f"This is not a complete {self.service.label} URL.")
        try:
            parts = url_to_dict(url)
        except ValueError:
            raise incomplete from None
        if not parts:
            raise incomplete
        if not all(map(self._allows_option, parts["qsd"])):
            raise _invalid(f"An option after the “?” is not allowed for {self.service.label}.")
        asset = AppriseAsset(
            app_id="Agent Settings", app_desc="Agent Settings", http_redirects=False
        )
        plugin: Any = Apprise.instantiate(parts, asset=asset)
        if plugin is None:
            raise incomplete
        if self.service is Service.SLACK and plugin.mode not in {SlackMode.WEBHOOK, SlackMode.BOT}:
            raise _invalid("Use an incoming webhook or a bot token, not a Slack workflow.")
        return plugin

    def _allows_option(self, name: str) -> bool:
        if self.service is Service.WEBHOOK:
            return name.startswith(WEBHOOK_OPTION_PREFIXES)
        return self.service is Service.EMAIL and name in EMAIL_OPTIONS


def _invalid(message: str) -> ValidationError:
    return ValidationError({"url": message})
