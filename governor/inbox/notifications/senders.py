"""Sending one message. Each sender returns whether it was taken.

`url` is Apprise's reading of the channel's URL. Apprise itself sends only to Slack, because it
cannot be held to an address that has been checked.
"""

import asyncio
import smtplib
import socket
from email.utils import formataddr
from typing import Any

import httpx2
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend

from capabilities.upstream.transport import Transport
from governor.inbox.notifications.models import Service

TIMEOUT_SECONDS = 10


def _to_slack(url: Any, title: str, body: str, address: str | None) -> bool:
    from apprise import Apprise, NotifyFormat

    # Declared as text, it is escaped for Slack, which reads <…> as a mention or a link.
    return bool(Apprise(url).notify(body, title, body_format=NotifyFormat.TEXT))


def _to_webhook(url: Any, title: str, body: str, address: str | None) -> bool:
    port = f":{url.port}" if url.port else ""
    message = {"version": "1.0", "title": title, "message": body, "attachments": [], "type": "info"}

    async def post() -> bool:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            httpx2.AsyncClient(transport=Transport(address), trust_env=False) as client,
            client.stream(
                "POST",
                f"{'https' if url.secure else 'http'}://{url.host}{port}{url.fullpath}",
                params=url.params,
                headers={"User-Agent": url.app_id, **url.headers},
                auth=url.request_auth,
                json=message,
            ) as reply,
        ):
            return reply.is_success

    try:
        return asyncio.run(post())
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, UnicodeError):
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
                if refused := super().sendmail(*args, **options):  # It raises only if all are.
                    raise smtplib.SMTPRecipientsRefused(refused)

        return Pinned

    def abandon(self) -> None:
        """Django leaves the socket open when sending fails."""
        if self.connection:
            self.connection.close()


SENDERS = {Service.SLACK: _to_slack, Service.WEBHOOK: _to_webhook, Service.EMAIL: _to_mailbox}
