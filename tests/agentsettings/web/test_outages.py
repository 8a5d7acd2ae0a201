import pytest
from django.db import DatabaseError, connection, transaction

from agentsettings.common.errors import UNWRITABLE, outage_behind
from tests.support.pages import text


@pytest.fixture
def read_only(api, pages):
    api.client.raise_request_exception = pages.client.raise_request_exception = False
    api.get("/workspace")  # A token's first use is recorded.
    is_sqlite = connection.vendor == "sqlite"
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("PRAGMA query_only=ON" if is_sqlite else "SET TRANSACTION READ ONLY")
        yield
        transaction.set_rollback(True)  # Which ends PostgreSQL's read-only mode.
    if is_sqlite:
        connection.connection.execute("PRAGMA query_only=OFF")


def test_a_write_that_cannot_be_stored_is_a_503_that_says_why(api, read_only):
    reply = api.post("/profiles", {"name": "Lost"})
    assert (reply.status_code, reply.json()) == (503, {"detail": UNWRITABLE})


def test_a_session_that_cannot_be_saved_is_not_blamed_on_the_browser(pages, read_only, settings):
    settings.SESSION_SAVE_EVERY_REQUEST = True
    page = pages.get("runners")
    assert (page.status_code, UNWRITABLE in text(page)) == (503, True)


def test_a_wrong_query_is_no_outage(db):
    with pytest.raises(DatabaseError) as raised, transaction.atomic():
        connection.cursor().execute("SELECT * FROM nowhere")
    assert outage_behind(raised.value) is None
