import socket
import ssl
from datetime import timedelta

import pytest
from aiosmtpd.controller import Controller
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from agentsettings.common import vault
from agentsettings.common.errors import Forbidden
from agentsettings.server import worker
from capabilities.mcps.client import addresses
from capabilities.secrets.rotation import reencrypt
from capabilities.secrets.services import secret_put
from governor.gateway.holds.kinds import Question
from governor.inbox.models import Audience, Channel, Decision, Delivery
from governor.inbox.notifications import delivery
from governor.inbox.notifications.destinations import Destination
from governor.inbox.notifications.services import channel_add, channel_test
from governor.inbox.services import decision_raise, withdraw
from tests.support.cast import launch, make_profile
from tests.support.decisions import approval, question
from tests.support.mail import Mailbox
from tests.support.pages import text
from tests.support.server import eventually, free_port
from tests.support.webhooks import receiving

TOKEN = "made-up-token"


@pytest.fixture
def webhook():
    with receiving() as server:
        yield server


@pytest.fixture
def owner(owner):
    owner.user.has_host_trust = True
    owner.user.save()
    return owner


@pytest.fixture
def channel(owner, webhook):
    return channel_add(owner, name="Ops", url=f"json://{webhook.address}/{TOKEN}?+X-Key=key")


def ask(workspace, title="Which branch?", **columns):
    return decision_raise(Question, title, workspace=workspace, payload={"q": "private"}, **columns)


def work():
    for task in DBTaskResult.objects.ready():
        task.claim("tests")
        worker.batch_worker().run_task(task)


def work_later():
    Delivery.objects.update(due_at=timezone.now())
    delivery.enqueue_due()
    work()


def test_the_server_announces_a_decision(server, workspace, channel, webhook, settings):
    settings.PUBLIC_URL = "https://agents.example.com"
    ask(workspace)
    eventually(lambda: DBTaskResult.objects.successful().exists())
    [message] = webhook.received
    assert message["title"] == "Question: Which branch?"
    assert message["message"].endswith("https://agents.example.com/w/acme/inbox")
    assert "private" not in str(message)
    assert webhook.headers["X-Key"] == "key"
    assert not Delivery.objects.exists()


def test_a_channel_hears_no_more_than_a_member_sees(owner, outsider, channel, webhook):
    ask(owner.workspace, audience=Audience.PERSON, person=owner.user)
    ask(owner.workspace, audience=Audience.OWNERS)
    ask(outsider.workspace)
    work()
    assert [sent["title"] for sent in webhook.received] == ["A proposal is waiting for an owner"]


@pytest.mark.parametrize("status", [500, 307])
def test_a_failure_is_shown_and_retried_later(workspace, pages, channel, webhook, status):
    webhook.status = status
    ask(workspace)
    work()
    delivery.enqueue_due()
    work()
    assert len(webhook.received) == 1
    assert "Failed" in text(pages.get("notifications"), "table")
    webhook.status = 200
    work_later()
    work_later()
    assert len(webhook.received) == 2
    assert "Succeeded" in text(pages.get("notifications"), "table")


def test_retries_end(workspace, channel, webhook):
    webhook.status = 500
    ask(workspace)
    for _ in range(len(delivery.BACKOFF) + 1):
        work_later()
    assert len(webhook.received) == len(delivery.BACKOFF)
    assert not Delivery.objects.exists()


def test_a_killed_workers_message_is_sent_and_its_task_pruned(workspace, channel, webhook):
    ask(workspace)
    DBTaskResult.objects.get().claim("killed")
    DBTaskResult.objects.update(started_at=timezone.now() - worker.KEEP_TASKS - timedelta(hours=1))
    work_later()
    worker.prune_tasks()
    assert len(webhook.received) == 1
    assert DBTaskResult.objects.get().worker_ids == ["tests"]


def test_a_settled_decision_is_not_announced(workspace, channel, webhook):
    ask(workspace)
    withdraw(Decision.objects.all(), "The run ended.")
    work()
    assert webhook.received == []
    assert not Delivery.objects.exists()


@pytest.fixture(params=["in the code", "in the database"])
def broken_queue(request, channel, monkeypatch):
    def enqueue(*_):
        if request.param == "in the code":
            raise RuntimeError
        Channel.objects.create(workspace=channel.workspace, name=channel.name)

    monkeypatch.setattr(type(delivery.deliver), "enqueue", enqueue)


def test_a_fault_in_announcing_loses_neither_the_decision_nor_the_runs_finish(
    owner, api, broken_queue, caplog
):
    run = launch(owner, make_profile(owner, require_review=True)).run
    api.post(f"/runs/{run.pk}/finish", {"status": "succeeded"})
    run.refresh_from_db()
    assert (run.status, Decision.objects.pending().get().run_id) == ("needs_review", run.pk)
    assert not Delivery.objects.exists()
    assert "Notifying failed" in caplog.text


def test_a_fault_in_notifying_leaves_the_callers_transaction_usable(workspace, broken_queue):
    with transaction.atomic():
        Channel.objects.update(last_error="Kept")
        delivery.notify(workspace.pk, "A schedule failed", "See its page.", "/")
    assert (Channel.objects.get().last_error, Delivery.objects.count()) == ("Kept", 0)


def test_slack_gets_no_mentions_or_links(webhook, monkeypatch):
    destination = Destination("https://hooks.slack.com/services/T0000/B0000/madeup")
    monkeypatch.setattr(destination._plugin, "webhook_url", f"http://{webhook.address}")
    destination.send("<!channel> & co", "<@U1> <https://example.com|here>", None)
    [message] = webhook.received
    assert message["mrkdwn"] is False
    assert message["attachments"][0]["title"] == "&lt;!channel&gt; &amp; co"
    assert message["attachments"][0]["text"] == "&lt;@U1&gt; &lt;https://example.com|here&gt;"


@pytest.mark.parametrize(
    "url",
    [
        TOKEN,
        f"syslog://{TOKEN}",
        f"json://[{TOKEN}",
        f"json://example.com/{TOKEN}?redirect=yes",
        f"json://example.com/{TOKEN}?+A=b&redirect=yes",
        f"slack://T0/B0/{TOKEN}?template=notes.json",
        f"mailtos://me:{TOKEN}@example.com?pgppub=key.asc",
        f"mailtos://me:{TOKEN}@",
    ],
)
def test_other_schemes_and_options_are_refused(pages, url, caplog, monkeypatch):
    monkeypatch.setattr(addresses, "resolve", lambda host: ["93.184.216.34"])
    response = pages.post("channel_new", name="Ops", url=url)
    assert response.status_code == 422
    assert TOKEN not in response.text + caplog.text


@pytest.mark.parametrize(
    "url", ["jsons://inside.test/hook", "mailtos://me:pw@example.com?smtp=inside.test"]
)
def test_a_private_address_needs_host_trust_when_added_and_when_sent(admin, url, monkeypatch):
    found = {"example.com": ["93.184.216.34"], "inside.test": []}
    monkeypatch.setattr(addresses, "resolve", found.get)
    monkeypatch.setattr(Destination, "send", lambda *_: pytest.fail("It must not be sent."))
    with pytest.raises(ValidationError, match="does not resolve"):
        channel_add(admin, name="Ops", url=url)
    found["inside.test"] = ["10.0.0.1"]
    with pytest.raises(Forbidden, match="host trust"):
        channel_add(admin, name="Ops", url=url)
    found["inside.test"] = ["93.184.216.34"]
    channel = channel_add(admin, name="Ops", url=url)
    found["inside.test"].append("10.0.0.1")
    assert "host trust" in channel_test(admin, channel.pk).last_error


@pytest.fixture
def checked_host(monkeypatch):
    """A name that only the check can resolve, to our own server, which passes for a public one."""

    def numeric_only(host, *args, real=socket.getaddrinfo, **kwargs):
        assert host == "127.0.0.1", f"{host} was looked up again."
        return real(host, *args, **kwargs)

    monkeypatch.setattr(addresses, "resolve", {"hooks.test": ["127.0.0.1"]}.get)
    monkeypatch.setattr(addresses, "is_public", lambda address: True)
    monkeypatch.setattr(socket, "getaddrinfo", numeric_only)
    monkeypatch.setattr(socket, "getfqdn", lambda: "tests")
    return "hooks.test"


def test_a_webhook_is_sent_to_the_address_that_was_checked(admin, webhook, checked_host):
    host = f"{checked_host}:{webhook.server_port}"
    channel = channel_add(admin, name="Ops", url=f"json://me:pw@{host}/a%20b?-team=ops")
    assert (channel.host_trusted, channel_test(admin, channel.pk).last_error) == (False, "")
    assert (webhook.headers["Host"], webhook.path) == (host, "/a%20b?team=ops")
    assert webhook.headers["Authorization"] == "Basic bWU6cHc="
    assert set(webhook.received[0]) == {"version", "title", "message", "attachments", "type"}


def test_mail_is_sent_to_the_address_that_was_checked(admin, checked_host):
    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port(), server_hostname="mail")
    url = f"mailto://{checked_host}:{server.port}?from=bot@example.com&name=Bot&to=ops@example.com"
    channel = channel_add(admin, name="Ops", url=f"{url}&bcc=log@example.com")
    insisting_on_tls = channel_add(admin, name="Safe", url=f"{url}&mode=starttls")
    to_one_who_left = channel_add(admin, name="Old", url=f"{url},nobody@example.com")
    server.start()
    try:
        assert "refused" in channel_test(admin, insisting_on_tls.pk).last_error
        assert not server.handler
        assert channel_test(admin, channel.pk).last_error == ""
        assert "refused" in channel_test(admin, to_one_who_left.pk).last_error
    finally:
        server.stop()
    assert set(server.handler) == {"ops@example.com", "log@example.com"}
    message = server.handler["ops@example.com"]
    assert (message["From"], message["Subject"]) == (
        "Bot <bot@example.com>",
        "A test from Agent Settings",
    )


def test_the_url_is_write_only(pages, api, channel, webhook, caplog):
    webhook.status = 500
    pages.post("channel_test", channel.pk)
    assert len(webhook.received) == 1
    shown = [pages.get("notifications"), api.get("/channels"), api.get("/audit")]
    assert all("Ops" in response.text for response in shown)
    assert TOKEN not in "".join([channel.ciphertext, caplog.text, *(r.text for r in shown)])


def test_a_channel_follows_a_key_rotation(transactional_db, channel, settings):
    settings.ENCRYPTION_KEY = f"new,{settings.ENCRYPTION_KEY}"
    reencrypt()
    settings.ENCRYPTION_KEY = "new"
    channel.refresh_from_db()
    assert TOKEN in vault.decrypt(channel.ciphertext)


@pytest.mark.parametrize("mode", ["ssl", "starttls"])
@pytest.mark.parametrize("certified", ["hooks.test", "other.test"])
def test_the_mail_servers_certificate_must_be_for_the_hosts_name(
    admin, checked_host, mode, certified, tmp_path, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(pem := self_signed(certified, tmp_path)))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    secured = {"ssl_context" if mode == "ssl" else "tls_context": context}
    server = Controller(
        Mailbox(), hostname="127.0.0.1", port=free_port(), server_hostname="mail", **secured
    )
    url = f"mailtos://{checked_host}:{server.port}?from=bot@example.com&mode={mode}"
    channel = channel_add(admin, name="Ops", url=url)
    server.start()
    try:
        channel_test(admin, channel.pk)
    finally:
        server.stop()
    assert bool(server.handler) is (certified == checked_host)


def self_signed(host, directory):
    """The path of a file with a key and its certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), timezone.now()
    name = x509.Name.from_rfc4514_string(f"CN={host}")
    unsigned = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1)
    ).add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    path = directory / "server.pem"
    path.write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        + unsigned.sign(key, SHA256()).public_bytes(Encoding.PEM)
    )
    return path


def test_a_member_is_mailed_what_is_theirs_to_decide(
    member, admin, channel, webhook, settings, mailoutbox
):
    settings.EMAIL_URL, settings.PUBLIC_URL = "smtp://mail", "https://agents.example.com"
    theirs = question(launch(member).run)
    question(launch(admin).run)
    approval(launch(member).run)
    work()
    [mail] = mailoutbox
    assert (mail.to, mail.body.endswith(f"/inbox/{theirs.pk}")) == ([member.user.email], True)
    assert sum(f"{member.user} or an admin" in sent["message"] for sent in webhook.received) == 1


def test_a_message_holds_no_credential(owner, channel, webhook):
    secret_put(owner, "WAREHOUSE", "blue-moon-rising")
    title, body = "Failed: ghp_" + "madeUp0" * 5, "It sent blue-moon-rising"
    delivery.notify(owner.workspace.pk, title, body, "/")
    work()
    [sent] = webhook.received
    assert (sent["title"], sent["message"]) == ("Failed: [redacted]", "It sent [redacted]")
