"""A skill with a script, references and an asset."""

from capabilities.skills.files import Upload, skill_files_replace
from capabilities.skills.services import skill_create

FILES = {
    "scripts/height.sh": b'#!/bin/sh\necho "High water at $1"\n',
    "references/ports.md": b"Brest and Cork",
    "references/long.md": b"The tide turns.\n" * 60 + b"The-end",
    "assets/chart.png": b"\x89PNG\0\xff",
}


def is_script(path):
    return path.startswith("scripts/")


def make_skill(actor, name, files=FILES, **values):
    skill_create(actor, name=name, **values)
    uploads = {path: Upload(content, is_script(path)) for path, content in files.items()}
    skill_files_replace(actor, name, uploads)


def publish(deployed, name, files=FILES, **values):
    deployed.post("/skills", name=name, **values)
    for path, content in files.items():
        form = {"path": path, "executable": is_script(path)}
        sent = deployed.api.post(f"/skills/{name}/files", data=form, files={"file": content})
        assert sent.is_success, sent.text
