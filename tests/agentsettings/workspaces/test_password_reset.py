from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth import get_user
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.server.worker import batch_worker
from agentsettings.workspaces.mail import RETRY_AFTER
from agentsettings.workspaces.models import User
from agentsettings.workspaces.services.accounts import reset_path_for
from tests.support.cast import PASSWORD, launch
from tests.support.pages import text
from tests.support.runners import Claimant

OWNER, NEW_PASSWORD = "owner@example.com", "a much better secret"


def ask(email):
    response = Client().post(reverse("account_reset_password"), {"email": email}, follow=True)
    batch_worker().run()
    return response


def choose(client, link, password=NEW_PASSWORD):
    form = client.get(link, follow=True).request["PATH_INFO"]
    return client.post(form, {"password1": password, "password2": password}, follow=True)


def test_a_mailed_link_sets_a_password_once(transactional_db, owner, mailbox, client, settings):
    settings.PUBLIC_URL = "http://testserver"
    assert text(ask("stranger@example.com")) == text(ask("Owner@Example.com"))
    assert list(mailbox) == [OWNER]
    link = mailbox.link(OWNER)
    assert "too common" in text(choose(client, link, "password"))
    assert text(choose(client, link), ".account") == OWNER
    assert "no longer works" in text(choose(Client(), link, "yet another secret"))
    assert User.objects.get().check_password(NEW_PASSWORD)


def test_mail_gives_no_way_around_the_provider(transactional_db, provider, pages, mailbox):
    provider.sign_in(pages.client, OWNER, link="")
    ask(OWNER)
    assert mailbox.link(OWNER) == "http://testserver"


def test_asking_is_throttled(owner, mailbox, client):
    replies = [client.post(reverse("account_reset_password"), {"email": OWNER}) for _ in range(6)]
    assert [reply.status_code for reply in replies[-2:]] == [302, 429]


def test_without_mail_the_page_names_the_command(db, client):
    assert "agentsettings reset-password" in text(client.get(reverse("account_reset_password")))


def test_a_reset_shuts_out_whoever_held_the_account(owner, pages, api, client):
    assert api.get("/workspace").status_code == 200
    choose(client, reset_path_for(OWNER))
    assert get_user(client) == owner.user
    assert not get_user(pages.client).is_authenticated
    assert api.get("/workspace").status_code == 401
    assert not User.objects.get().check_password(PASSWORD)
    assert owner.workspace.audit_events.filter(action="account.password_reset").count() == 1


def test_a_reset_ends_the_runs_whose_tokens_the_holder_has(owner, member, client):
    on_a_runner = launch(owner, queue=True).run
    assert Claimant(owner).claim()["id"] == on_a_runner.pk
    local, anothers = launch(owner).run, launch(member).run
    choose(client, reset_path_for(OWNER))
    assert dict(owner.workspace.runs.values_list("pk", "status")) == {
        on_a_runner.pk: "running",
        local.pk: "cancelled",
        anothers.pk: "running",
    }


def test_the_command_takes_an_account_back_from_the_provider(provider, pages, client):
    provider.sign_in(pages.client, OWNER, link="")
    choose(client, reset_path_for(OWNER))
    assert get_user(client).check_password(NEW_PASSWORD)
    assert provider.sign_in(Client(), OWNER).status_code == 409


def test_a_link_lasts_a_day(owner, client):
    link = reset_path_for(OWNER)
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        assert "no longer works" in text(client.get(link, follow=True))


def test_there_is_no_link_for_a_stranger_or_a_deactivated_account(owner):
    User.objects.update(is_active=False)
    with pytest.raises(Conflict, match="deactivated"):
        reset_path_for(OWNER)
    with pytest.raises(NotFound, match="Nobody has an account"):
        reset_path_for("stranger@example.com")


def test_a_reset_lifts_the_sign_in_lock(owner, client):
    def sign_in(password):
        return Client().post(reverse("account_login"), {"login": OWNER, "password": password})

    for _ in range(5):
        sign_in("a wrong guess")
    assert "Too many failed" in text(sign_in(PASSWORD))
    choose(client, reset_path_for(OWNER))
    assert sign_in(NEW_PASSWORD).status_code == 302


def test_mail_is_retried_a_few_times(transactional_db, owner, mailbox, settings):
    def work_later():
        DBTaskResult.objects.update(run_after=timezone.now())
        batch_worker().run()

    settings.EMAIL_USE_TLS = True  # Which this server does not offer.
    ask(OWNER)
    for _ in range(len(RETRY_AFTER) + 1):
        work_later()
    assert DBTaskResult.objects.count() == len(RETRY_AFTER) + 1

    ask(OWNER)
    settings.EMAIL_USE_TLS = False
    batch_worker().run()
    assert not mailbox
    work_later()
    assert "/accounts/password/reset/" in mailbox.link(OWNER)
