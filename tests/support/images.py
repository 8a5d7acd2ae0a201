import io

from PIL import Image


def picture(kind="PNG", size=(8, 8), **options):
    file = io.BytesIO()
    Image.new("RGB", size, "teal").save(file, kind, **options)
    return file.getvalue()
