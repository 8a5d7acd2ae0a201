"""The running code as a wheel, so that laptops install the very version that the server has."""

import csv
import hashlib
import io
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from importlib.metadata import distribution
from tempfile import TemporaryFile
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings

PACKAGES = ["agentsettings", "capabilities", "profiles", "governor"]
# Only these are shipped, so that a key or a database left in a checkout is never handed out.
SHIPPED = {".py", ".html", ".txt", ".md", ".css", ".js", ".svg", ".toml"}
WHEEL = b"Wheel-Version: 1.0\nGenerator: agentsettings\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def filename() -> str:
    return f"{_stem()}-py3-none-any.whl"


def chunks() -> Iterator[bytes]:
    """Built on disk, a file at a time, because a worker would never give the memory back."""
    record, rows = f"{_stem()}.dist-info/RECORD", io.StringIO()
    listing = csv.writer(rows)
    with TemporaryFile() as wheel:
        with ZipFile(wheel, "w", ZIP_DEFLATED) as archive:
            for name, content in _files():
                archive.writestr(name, content)
                listing.writerow([name, _digest(content), len(content)])
            listing.writerow([record, "", ""])
            archive.writestr(record, rows.getvalue())
        wheel.seek(0)
        while chunk := wheel.read(64 * 1024):
            yield chunk


def _stem() -> str:
    return f"agentsettings-{distribution('agentsettings').version}"


def _files() -> Iterator[tuple[str, bytes]]:
    folders = {name: settings.PACKAGE.parent / name for name in PACKAGES}
    folders |= {f"agentsettings/{name}": settings.ASSETS / name for name in ("templates", "static")}
    for name, folder in folders.items():
        for path in sorted(folder.rglob("*")):
            if path.suffix in SHIPPED and path.is_file():
                yield f"{name}/{path.relative_to(folder).as_posix()}", path.read_bytes()
    info = f"{_stem()}.dist-info"
    for name in ("METADATA", "entry_points.txt"):
        yield f"{info}/{name}", str(distribution("agentsettings").read_text(name)).encode()
    yield f"{info}/WHEEL", WHEEL


def _digest(content: bytes) -> str:
    return "sha256=" + urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
