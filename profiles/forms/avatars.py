"""Uploading an avatar. Drawing one can take seconds, so it is done before the form's turn."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from profiles.services import avatars


class AvatarField(forms.FileField):
    """Its form's `files` must come from `drawn`. It cleans to a PNG's bytes, or None."""

    def __init__(self, **options: Any) -> None:
        help_text = "PNG, JPEG, WebP, GIF or SVG, up to 5 MB. It is cropped to a square."
        super().__init__(required=False, help_text=help_text, **options)

    def to_python(self, data: Any) -> Any:
        if isinstance(data, ValidationError):
            raise data
        return data


def drawn(request: HttpRequest, name: str) -> dict[str, bytes | ValidationError] | None:
    """A form's `files`: the upload as a PNG, or what is wrong with it."""
    if not (upload := request.FILES.get(name)):
        return None
    try:
        return {name: avatars.reencode(upload.read())}
    except ValidationError as error:
        return {name: error}
