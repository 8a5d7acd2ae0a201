"""The running code as a wheel, so that laptops install the very version that the server has."""

import csv
import hashlib
import io
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings

PACKAGES = ["agentsettings", "capabilities", "profiles", "governor"]
# Named, so that a key or a database left in a checkout is never handed out.
SHIPPED = {".py", ".html", ".txt", ".md", ".css", ".js", ".svg", ".gz"}
WHEEL = b"Wheel-Version: 1.0\nGenerator: agentsettings\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def filename() -> str:
    return f"{_stem()}-py3-none-any.whl"


def build() -> bytes:
    info, installed = f"{_stem()}.dist-info", distribution("agentsettings")
    files = {name: path.read_bytes() for name, path in _sources()}
    for name in ("METADATA", "entry_points.txt"):
        files[f"{info}/{name}"] = str(installed.read_text(name)).encode()
    files[f"{info}/WHEEL"] = WHEEL

    record = io.StringIO()
    rows = [(name, _digest(content), len(content)) for name, content in files.items()]
    csv.writer(record).writerows([*rows, (f"{info}/RECORD", "", "")])
    files[f"{info}/RECORD"] = record.getvalue().encode()

    wheel = io.BytesIO()
    with ZipFile(wheel, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return wheel.getvalue()


def _stem() -> str:
    return f"agentsettings-{distribution('agentsettings').version}"


def _sources() -> Iterator[tuple[str, Path]]:
    folders = {name: settings.PACKAGE.parent / name for name in PACKAGES}
    folders |= {f"agentsettings/{name}": settings.ASSETS / name for name in ("templates", "static")}
    for name, folder in folders.items():
        for path in sorted(folder.rglob("*")):
            if path.suffix in SHIPPED and path.is_file():
                yield f"{name}/{path.relative_to(folder).as_posix()}", path


def _digest(content: bytes) -> str:
    return "sha256=" + urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
