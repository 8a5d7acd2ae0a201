"""The support admin, as a member of staff uses it."""

from django.test import Client

from governor.support.lists import admin_url
from governor.support.staff import staff_add
from tests.support.cast import make_user

REASON = "Asked for in ticket 41"


class Staff:
    def __init__(self, user=None):
        self.user = staff_add((user or make_user("support")).email)
        self.client = Client()
        self.client.force_login(self.user)

    def list(self, model, **query):
        return self.client.get(admin_url(model, "changelist"), query)

    def open(self, row):
        return self.client.get(admin_url(type(row), "change", row.pk))

    def do(self, operation, *rows, reason=REASON, **typed):
        url = admin_url(type(rows[0]), operation)
        chosen = {"id": [row.pk for row in rows]}
        return self.client.post(url, {"reason": reason, **typed}, query_params=chosen)
