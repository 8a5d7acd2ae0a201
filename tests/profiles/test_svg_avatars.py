import base64
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from PIL import Image

from profiles.formats.exporting import export
from profiles.models import Avatar, PersonalProfile
from profiles.personal.services import personal_profile_create
from profiles.services import avatars
from tests.support.foreign_profiles import LLMS, bring, scout
from tests.support.pages import text

RED, BLUE = (255, 0, 0, 255), (0, 0, 255, 255)
BLUE_BACKGROUND = '<rect width="10" height="10" fill="blue"/>'


def svg(body, doctype=""):
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'{doctype}<svg {spaces} viewBox="0 0 10 10">{body}</svg>'


def colours(png):
    image = Image.open(io.BytesIO(png))
    assert (image.format, image.size) == ("PNG", (128, 128))
    return {colour for _, colour in image.getcolors(128 * 128)}


def red_png():
    Image.new("RGBA", (4, 4), RED).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


@pytest.mark.parametrize(
    "upload",
    [
        svg(BLUE_BACKGROUND).encode("utf-8-sig"),
        svg(BLUE_BACKGROUND, '<?xml version="1.0" encoding="UTF-16"?>\r\n').encode("utf-16"),
        svg('<rect width="10" height="10" fill="&c;"/>', '<!DOCTYPE svg [<!ENTITY c "blue">]>'),
        svg('<defs><rect id="r" width="10" height="10"/></defs><use xlink:href="#r" fill="blue"/>'),
        '\n<svg width="2in" height="1in"><rect width="100%" height="100%" fill="blue"/></svg>',
    ],
    ids=["bom", "utf-16", "entity", "use", "no-namespace"],
)
def test_an_svg_as_people_save_it_becomes_pixels(upload):
    content = upload.encode() if isinstance(upload, str) else upload
    assert colours(avatars.reencode(content)) == {BLUE}


def test_text_in_a_missing_font_and_an_embedded_picture_are_drawn():
    picture = f"data:image/png;base64,{base64.b64encode(red_png()).decode()}"
    body = f'<image href="{picture}" width="10" height="10"/>'
    body += '<text y="9" font-size="11" font-family="Nonesuch" fill="blue">A</text>'
    assert colours(avatars.reencode(svg(body).encode())) >= {RED, BLUE}


def test_it_reads_no_file_and_no_address(tmp_path):
    (file := tmp_path / "private.png").write_bytes(red_png())
    asked = []

    class Recorder(BaseHTTPRequestHandler):
        def handle(self):
            asked.append(self.client_address)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url, size = f"http://127.0.0.1:{server.server_port}/a", 'width="10" height="10"'
        inner = base64.b64encode(svg(f'<image href="{file}" {size}/>').encode()).decode()
        body = f"""<style>@import url({url}); image {{ href: {file} }}</style>{BLUE_BACKGROUND}
            <script>fetch("{url}")</script><image href="{file}" {size}/><image {size}/>
            <image xlink:href="{file}" {size}/><image href="{url}" {size}/>
            <image href="data:image/svg+xml;base64,{inner}" {size}/>
            <filter id="f"><feImage href="{file}"/></filter><rect {size} filter="url(#f)"/>"""
        try:
            assert colours(avatars.reencode(svg(body).encode())) == {BLUE}
        finally:
            server.shutdown()
    assert not asked
    (note := tmp_path / "note.txt").write_text("private")
    entity = f'<!DOCTYPE svg [<!ENTITY x SYSTEM "{note.as_uri()}">]>'
    with pytest.raises(ValidationError, match="not a readable SVG"):
        avatars.reencode(svg("<text>&x;</text>", entity).encode())


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
USES = "".join(f'<g id="g{n + 1}">' + f'<use href="#g{n}"/>' * 10 + "</g>" for n in range(10))
SLOW = '<filter id="f"><feTurbulence baseFrequency="9" numOctaves="99999"/></filter>'


@pytest.mark.parametrize(
    "upload",
    [
        svg("<text>&e10;</text>", f'<!DOCTYPE svg [<!ENTITY e0 "ha">{ENTITIES}]>'),
        svg(f'<rect id="g0" width="1" height="1"/>{USES}'),
        svg(SLOW + '<rect width="10" height="10" filter="url(#f)"/>'),
        "<html><p>Not found</p></html>",
    ],
    ids=["entities", "uses", "filter", "html"],
)
def test_endless_work_and_other_markup_are_refused(upload):
    with pytest.raises(ValidationError, match="not a readable SVG image, or it is too complex"):
        avatars.reencode(upload.encode())


def test_a_page_draws_before_it_locks_and_only_two_at_once(pages, owner, profile, monkeypatch):
    as_png, depths = avatars.svg.as_png, []

    def noting_the_transaction(upload):
        depths.append(len(connection.atomic_blocks))
        return as_png(upload)

    def send(opened, form, control):
        upload = SimpleUploadedFile("a.svg", svg(BLUE_BACKGROUND).encode())
        return pages.submit(opened, form, **{control: upload})

    monkeypatch.setattr(avatars.svg, "as_png", noting_the_transaction)
    personal = personal_profile_create(owner, profile, {"name": "Mine"})
    for where in [
        (pages.get("profile_editor", profile.pk), "#profile-form", "avatar_image"),
        (pages.get("personal_profile", personal.pk), "#personal-form", "image"),
    ]:
        with avatars.DRAWING, avatars.DRAWING:
            assert "Try again in a moment" in text(send(*where), ".field-error")
        assert send(*where).status_code == 302
    assert depths == [len(connection.atomic_blocks)] * 2
    assert colours(Avatar.objects.get().png) == colours(PersonalProfile.objects.get().png) == {BLUE}


def test_llms_and_native_folders_bring_theirs(owner):
    [item] = bring(owner, LLMS | {"avatar.svg": svg(BLUE_BACKGROUND)})
    assert "avatar" not in " ".join(item.notes)
    assert (scout().avatar_kind, colours(Avatar.objects.get().png)) == ("image", {BLUE})

    files = export(owner, "native", scout()).files
    red = svg(BLUE_BACKGROUND.replace("blue", "red")).encode()
    redrawn = {
        path.replace(".png", ".svg"): red
        if path.endswith(".png")
        else data.replace(b".png", b".svg")
        for path, data in files.items()
    }
    for status in ("updated", "unchanged"):
        assert [item.status for item in bring(owner, redrawn)] == [status]
    assert colours(Avatar.objects.get().png) == {RED}
