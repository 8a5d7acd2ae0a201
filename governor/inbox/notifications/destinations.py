"""Where a channel's URL leads, and sending one message there.

Apprise parses every URL but sends only to Slack, because it cannot be held to an address that has
been checked. It is slow to import, so it is imported where it is used. A URL holds credentials, so
no error message quotes one.
"""

import asyncio
import smtplib
import socket
from email.utils import formataddr
from typing import Any

import aiohttp
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend
from yarl import URL

from capabilities.mcps.client import addresses
from capabilities.mcps.client.http import basic_login, pinned_request
from governor.inbox.models import Service

TIMEOUT_SECONDS = 10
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
        senders = {
            Service.SLACK: _to_slack,
            Service.WEBHOOK: _to_webhook,
            Service.EMAIL: _to_mailbox,
        }
        if not senders[self.service](self._plugin, title, body, address):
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


# Each sender takes the URL as Apprise parsed it, and returns whether the message was accepted.
def _to_slack(url: Any, title: str, body: str, address: str | None) -> bool:
    from apprise import Apprise, NotifyFormat

    # Declared as text, it is escaped for Slack, which reads <…> as a mention or a link.
    return bool(Apprise(url).notify(body, title, body_format=NotifyFormat.TEXT))


def _to_webhook(url: Any, title: str, body: str, address: str | None) -> bool:
    port = f":{url.port}" if url.port else ""
    message = {"version": "1.0", "title": title, "message": body, "attachments": [], "type": "info"}
    headers = {"user-agent": url.app_id} | {k.lower(): v for k, v in url.headers.items()}
    if url.request_auth:
        headers["authorization"] = basic_login(*url.request_auth)

    async def post() -> bool:
        where = URL(f"{'https' if url.secure else 'http'}://{url.host}{port}{url.fullpath}")
        request = pinned_request(where.update_query(url.params), headers, address)
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            aiohttp.ClientSession() as client,
            client.post(json=message, **request) as reply,
        ):
            return reply.status // 100 == 2

    try:
        return asyncio.run(post())
    except (aiohttp.ClientError, OSError, ValueError):
        return False


def _to_mailbox(url: Any, title: str, body: str, address: str | None) -> bool:
    server = _PinnedMailServer(
        address,
        host=url.smtp_host.strip("[]"),
        port=url.port,
        username=url.user or "",
        password=url.password or "",
        use_tls=url.secure_mode == "starttls",
        use_ssl=url.secure_mode == "ssl",
        timeout=TIMEOUT_SECONDS,
    )
    sender, *to = (formataddr((name or "", box)) for name, box in [url.from_addr, *url.targets])
    message = EmailMessage(title, body, sender, to, cc=list(url.cc), bcc=list(url.bcc))
    try:
        return bool(server.send_messages([message]))
    except (OSError, ValueError):
        return False
    finally:
        server.abandon()


class _PinnedMailServer(EmailBackend):
    """Connects to the address, and still checks the certificate against the host's name."""

    def __init__(self, address: str | None, **settings: Any) -> None:
        super().__init__(**settings)
        self.address = address or self.host

    @property
    def connection_class(self) -> Any:
        address = self.address
        client: Any = smtplib.SMTP_SSL if self.use_ssl else smtplib.SMTP

        class Pinned(client):
            def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
                return super()._get_socket(address, port, timeout)  # type: ignore[no-any-return]

            def sendmail(self, *args: Any, **options: Any) -> None:
                if refused := super().sendmail(*args, **options):  # smtplib allows a partial send.
                    raise smtplib.SMTPRecipientsRefused(refused)

        return Pinned

    def abandon(self) -> None:
        """Django leaves the socket open when sending fails."""
        if self.connection:
            self.connection.close()
