"""The package as pip installs it, with no checkout in sight. `with-installs` provides it."""

import os
import re
from pathlib import Path

import pytest

from tests.support.cast import PASSWORD
from tests.support.commands import ROOT
from tests.support.pages import html, text
from tests.support.programs import Program
from tests.support.server import eventually, free_port
from tests.support.visitor import visiting

pytestmark = pytest.mark.package

PACKAGES = ["agentsettings", "capabilities", "profiles", "governor"]


@pytest.fixture(scope="module", params=["wheel", "git"])
def venv(request):
    return Path(os.environ["TEST_INSTALLS"], request.param)


@pytest.fixture(scope="module")
def owner(venv, tmp_path_factory):
    """Has set the installed server up, with the example workspace."""
    directory, port = tmp_path_factory.mktemp(venv.name), free_port()
    command = [venv / "bin/agentsettings", "serve", "--port", port]
    # With no cache of anyone else's to find a vocabulary in.
    variables = {"HOME": str(directory), "TMPDIR": str(directory)}
    with (
        Program(command, port, directory / "serve.log", variables) as server,
        visiting(server.url) as owner,
    ):
        eventually(lambda: "/setup/" in server.log())
        form = owner.get(re.search(r"/setup/\w+", server.log())[0])
        typed = {"email": "owner@example.com", "password": PASSWORD, "workspace_name": "Acme"}
        owner.submit(form, "main form", example="on", **typed)
        yield owner


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


def test_every_file_of_the_product_is_installed(venv):
    [installed] = venv.glob("lib/*/site-packages")
    places = {name: name for name in PACKAGES}
    places |= {name: f"agentsettings/{name}" for name in ["templates", "static"]}
    for source, target in places.items():
        assert files_in(ROOT / source) - files_in(installed / target) == set()


def test_it_serves_our_static_files_and_those_of_libraries(owner):
    for path in files_in(ROOT / "static"):
        assert owner.get(f"/static/{path}").content == (ROOT / "static" / path).read_bytes()
    linked = html(owner.get("/")).select("script[src], link[href]")
    paths = [element.get("src") or element["href"] for element in linked]
    assert any("htmx" in path for path in paths)
    for path in [*paths, "/static/admin/css/base.css"]:
        assert owner.get(path).content


def test_every_page_in_the_navigation_opens(owner):
    entries = [owner.get(link["href"]) for link in html(owner.get("/")).select(".sidebar nav a")]
    paths = {link["href"] for page in entries for link in html(page).select("nav a[href^='/']")}
    assert len(paths) > 25
    for path in paths:
        assert text(owner.get(path), "h1")


def test_it_counts_tokens(owner):
    form = owner.get("/w/acme/settings/agents/profiles?selected=new")
    preview = "/w/acme/settings/agents/profiles/preview"
    counted = owner.submit(form, "#profile-form", to=preview, persona="tiktoken is great!")
    assert text(counted, "#persona-counter").startswith("6 / ")
