"""Uploaded pictures are decoded and drawn afresh, so only pixels survive."""

import io
import threading

from django.core.exceptions import ValidationError

from profiles.services import svg

FORMATS = ["PNG", "JPEG", "WEBP", "GIF"]
MAX_BYTES = 5 * 1024 * 1024
MAX_PIXELS = 40_000_000
SIDE = 128
# Any member may upload an SVG, so the processes that draw them must not use up the host's memory.
DRAWING = threading.BoundedSemaphore(2)


def reencode(upload: bytes) -> bytes:
    from PIL import Image, ImageOps  # Large, and most workers never need it.

    if len(upload) > MAX_BYTES:
        raise ValidationError("The image is over 5 MB.")
    if svg.could_be(upload):
        upload = _draw(upload)
    try:
        with Image.open(io.BytesIO(upload), formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            square = ImageOps.fit(ImageOps.exif_transpose(image).convert("RGBA"), (SIDE, SIDE))
    except Image.DecompressionBombError:
        raise ValidationError("The image is over 40 megapixels.") from None
    except (OSError, SyntaxError, ValueError):
        raise ValidationError("This is not a readable PNG, JPEG, WebP, GIF or SVG image.") from None
    square.info.clear()
    png = io.BytesIO()
    square.save(png, "PNG")
    return png.getvalue()


def _draw(upload: bytes) -> bytes:
    if not DRAWING.acquire(blocking=False):  # Waiting would tie up the threads that serve calls.
        raise ValidationError("Other SVG images are being drawn. Try again in a moment.")
    try:
        if png := svg.as_png(upload):
            return png
        raise ValidationError("This is not a readable SVG image, or it is too complex to draw.")
    finally:
        DRAWING.release()
