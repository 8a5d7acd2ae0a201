"""Drawing an SVG as a PNG. A few bytes can ask for endless work, so a child does it, under limits.

resvg runs no scripts and fetches nothing. It would read a local file that an image names, so it is
given a copy of the drawing without such links.
"""

import re
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

CPU_SECONDS = 2
WAIT_SECONDS = 20
MEMORY_BYTES = 512 * 1024 * 1024
SIDE = 512
FONT_FILE = "fallback.ttf"

NAMESPACE = "{http://www.w3.org/2000/svg}"
STARTS_LIKE_XML = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*+<")
INSIDE_THE_FILE = re.compile(r"#[^/\\]*\Z|data:image/(png|jpe?g|gif|webp);base64,")


def could_be(upload: bytes) -> bool:
    return STARTS_LIKE_XML.match(upload) is not None


def as_png(upload: bytes) -> bytes | None:
    """None if it is no SVG, or takes too much time or memory."""
    with TemporaryDirectory() as folder, suppress(subprocess.SubprocessError):
        return subprocess.check_output(
            [sys.executable, "-P", __file__],
            input=upload,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            timeout=WAIT_SECONDS,
        )
    return None


def _self_contained(upload: bytes) -> str:
    """The parser expands the file's own entities, and refuses one that names another file."""
    root = ElementTree.fromstring(upload)
    for element in root.iter():
        if not element.tag.startswith("{"):  # As copied out of a web page.
            element.tag = NAMESPACE + element.tag
        for name, value in list(element.items()):
            if name.endswith("href") and not INSIDE_THE_FILE.match(value):
                del element.attrib[name]
    return ElementTree.tostring(root, encoding="unicode")


def _draw(upload: bytes) -> bytes:
    import resvg_py
    from PIL import ImageFont

    # A server may have no fonts, and an avatar is often an initial. Pillow brings one.
    fallback = ImageFont.load_default(size=16)
    assert isinstance(fallback, ImageFont.FreeTypeFont)
    kinds = ("font", "serif", "sans_serif", "monospace", "cursive", "fantasy")
    families: dict = {f"{kind}_family": fallback.getname()[0] for kind in kinds}
    Path(FONT_FILE).write_bytes(fallback.font_bytes)
    return resvg_py.svg_to_bytes(
        _self_contained(upload), width=SIDE, height=SIDE, dpi=96, font_files=[FONT_FILE], **families
    )


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    sys.stdout.buffer.write(_draw(sys.stdin.buffer.read()))
