from bs4 import BeautifulSoup
from django.test import Client


class Pages:
    """A workspace's pages, signed in as the actor. Paths are route names."""

    def __init__(self, actor):
        self.workspace = actor.workspace
        self.client = Client()
        self.client.force_login(actor.user)

    def get(self, route, *args, **query):
        return self.client.get(self.workspace.url(route, *args), query)

    def post(self, route, *args, **data):
        return self.client.post(self.workspace.url(route, *args), data)

    def submit(self, response, selector="#profile-form", /, **typed):
        """Sends a form of the response as a browser would, after typing into it."""
        form = html(response).select_one(selector)
        data = {
            name: value for name, value in (filled_in(form) | typed).items() if value is not None
        }
        return self.client.post(form.get("action") or response.wsgi_request.get_full_path(), data)


def html(response):
    return BeautifulSoup(response.content, "html.parser")


def text(response, selector="body"):
    return " ".join(" ".join(e.get_text() for e in html(response).select(selector)).split())


def filled_in(form):
    data = {}
    for control in form.select(":is(input, select, textarea)[name]:not([disabled], [type=file])"):
        if control.name == "textarea":
            value = control.get_text().removeprefix("\n").replace("\n", "\r\n")
        elif control.name == "select":
            value = (control.select_one("[selected]") or control.option)["value"]
        elif control.get("type") in {"checkbox", "radio"}:
            if not control.has_attr("checked"):
                continue
            value = control.get("value", "on")
        else:
            value = control.get("value", "")
        data.setdefault(control["name"], []).append(value)
    return data
