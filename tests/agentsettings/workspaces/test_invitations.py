import pytest
from django.core.exceptions import ValidationError

from agentsettings.workspaces.forms import Pasted, read_addresses
from agentsettings.workspaces.models import Invitation
from agentsettings.workspaces.services import invitations
from agentsettings.workspaces.services.workspaces import workspace_update
from tests.support.cast import PASSWORD
from tests.support.pages import html, text


@pytest.mark.parametrize(
    "pasted",
    [
        "a@example.com o'b+x@example.com",
        "\ufeffA@Example.com\u200b,\xa0o'b+x@example.com,\r\n\r\na@example.com\r\n",
        """"One, A." <a@example.com>; O'B, Two <o'b+x@example.com>;""",
        """"old@example.com" <a@example.com>, 'o'b+x@example.com'""",
        """A One\ta@example.com\tSales\n"Two","o'b+x@example.com\"""",
        "- [a@example.com](mailto:a@example.com)\n• <mailto:o'b+x@example.com|o'b+x@example.com>",
        "Please add “a@example.com” and o'b+x@example.com.",
        "Please add a@example.com and o’b+x@example.com!",
        "ａ＠example.com，o'b+x@example.com",
    ],
)
def test_a_list_reads_the_same_however_it_is_pasted(pasted):
    assert read_addresses(pasted) == Pasted(["a@example.com", "o'b+x@example.com"], [])


def test_what_may_be_a_mistyped_address_is_reported():
    pasted = read_addresses("b at example\na@example.com, c.example.com")
    assert pasted == Pasted(["a@example.com"], ["b at example", "c.example.com"])
    with pytest.raises(ValidationError, match=r"address: b@example, c@@example\.com"):
        read_addresses("a@example.com b@example c@@example.com")


def invite(pages, emails):
    return pages.post("invitation_new", role="member", emails=emails)


def links(response):
    return {row.strong.text: row.pre.text for row in html(response).select(".invitation")}


def test_each_person_gets_their_own_link_once(pages, member, client):
    first = links(invite(pages, "a@example.com"))
    again = invite(pages, "Email\na@example.com\nb@example.com\nmember@example.com")
    assert list(links(again)) == ["b@example.com"]
    assert text(again, "#skipped td") == (
        "a@example.com Already invited member@example.com Already a member Email No address"
    )
    welcome = client.post(first["a@example.com"], {"password": PASSWORD}, follow=True)
    assert text(welcome, "h1") == "Get started"
    assert "a@example.com" in text(welcome, ".account")


@pytest.mark.parametrize(
    ("emails", "error"),
    [
        ("a@example.com, b@example", "Not an email address: b@example"),
        ("the whole team", "There is no email address"),
        (" ".join(f"{n}@example.com" for n in range(201)), "That is 201 people"),
    ],
    ids=["mistyped", "none", "too many"],
)
def test_a_faulty_list_invites_nobody_and_is_kept(pages, emails, error):
    response = invite(pages, emails)
    assert error in text(response, "#id_emails_error")
    assert text(response, "textarea") == emails
    assert not Invitation.objects.exists()


def test_a_list_that_passes_the_daily_limit_invites_nobody(pages, monkeypatch):
    monkeypatch.setattr(invitations, "MOST_PER_DAY", 2)
    invite(pages, "a@example.com")
    assert invite(pages, "b@example.com c@example.com").status_code == 429
    assert Invitation.objects.count() == 1


def test_links_are_mailed_and_shown_only_where_that_failed(owner, pages, mailbox, client):
    workspace_update(owner, name="R&D <Équipe>")
    response = invite(pages, "nobody@example.com a@example.com")
    assert text(response, "#mailed") == "Mailed to a@example.com."
    assert list(links(response)) == ["nobody@example.com"]
    assert "“R&D <Équipe>” as member" in mailbox["a@example.com"].get_content()
    assert client.post(mailbox.link("a@example.com"), {"password": PASSWORD}).status_code == 302


def test_links_are_not_lost_when_the_mail_server_cannot_be_used(pages, mailbox, settings):
    settings.EMAIL_USE_TLS = True  # Which this one does not offer.
    response = invite(pages, "a@example.com")
    assert "did not take these" in text(response)
    assert list(links(response)) == ["a@example.com"]
