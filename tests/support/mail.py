import email.policy
import re


class Mailbox(dict):
    """An aiosmtpd handler that keeps the last message to each address, and refuses `nobody@`."""

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.update(dict.fromkeys(envelope.rcpt_tos, message))
        return "250 OK"

    def link(self, address):
        return re.search(r"https?://\S+", self[address].get_content())[0]
