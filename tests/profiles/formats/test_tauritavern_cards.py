import base64
import io
import json

import pytest
from django.core.exceptions import ValidationError
from PIL import Image, PngImagePlugin

from agentsettings.workspaces.services.workspaces import workspace_create
from governor.runs.models import Run
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.models import Original
from profiles.services import editing
from profiles.services.editing import Attachments, profile_update
from tests.support.cast import launch, make_user
from tests.support.foreign_profiles import TAVERN, bring, scout

PLAIN = TAVERN | {"model": {"mode": "currentPromptSnapshot"}}
LORE = {"entries": [{"key": "harbour", "content": "The tide is late. " * 20_000}]}


def embedding(*profiles):
    items = [{"profile": profile} for profile in profiles]
    return {"extensions": {"tauritavern": {"agentProfiles": {"version": 1, "items": items}}}}


def card_of(*profiles):
    data = {"name": "Harbourmaster", "character_book": LORE}
    return {"spec": "chara_card_v2", "data": data | (embedding(*profiles) if profiles else {})}


def as_png(card):
    info = PngImagePlugin.PngInfo()
    for key in ("chara", "ccv3"):
        info.add_text(key, base64.b64encode(json.dumps(card).encode()).decode())
    Image.radial_gradient("L").save(png := io.BytesIO(), "PNG", pnginfo=info)
    return png.getvalue()


def cards_in(content):
    if content.startswith(b"{"):
        return [json.loads(content)]
    image = Image.open(io.BytesIO(content))
    assert image.tobytes() == Image.radial_gradient("L").tobytes()
    return [json.loads(base64.b64decode(image.text[key])) for key in ("chara", "ccv3")]


@pytest.mark.parametrize(("name", "saved"), [("A card.png", as_png), ("A card.json", json.dumps)])
def test_a_card_comes_back_whole_with_its_profiles_as_they_are_now(owner, name, saved):
    unreadable = PLAIN | {"id": "later", "schemaVersion": 9}
    files = {name: saved(card_of(PLAIN, PLAIN | {"id": "Twin 2"}, unreadable))}
    items = bring(owner, files)
    assert [item.status for item in items] == ["created", "created", "failed"]
    assert "belong to a chat client, so no run sees them" in " ".join(items[0].notes)
    assert [item.status for item in bring(owner, files)][:2] == ["unchanged"] * 2
    profile_update(owner, scout(), {"max_turns": 5})
    launch(owner, scout())
    assert "tide" not in str(Run.objects.get().plan)

    elsewhere = workspace_create(make_user("other"), name="Other")
    native = [SourceFile(*each) for each in export(owner, "native").files.items()]
    assert "failed" not in {item.status for item in import_files(elsewhere, native, dry_run=False)}
    for actor in (owner, elsewhere):
        exported = export(actor, "tauritavern")
        assert list(exported.files) == [f"scout/{name}"]
        for card in cards_in(exported.files[f"scout/{name}"]):
            items = card["data"].pop("extensions")["tauritavern"]["agentProfiles"]["items"]
            assert card == card_of()
            rounds = [(i["profile"]["id"], i["profile"]["tools"]["maxRounds"]) for i in items]
            assert rounds == [("scout", 5), ("twin-2", 12), ("later", 12)]


def test_a_preset_comes_back_without_its_connection(owner):
    private = {"proxy_password": "hunter2", "reverse_proxy": "https://hunter2.example"}
    [item] = bring(owner, {"Terse.json": {"temperature": 0.7, **private, **embedding(TAVERN)}})
    assert "proxy_password, reverse_proxy" in " ".join(item.notes)
    assert json.loads(export(owner, "tauritavern").files["scout/Terse.json"])["temperature"] == 0.7
    everything = b"".join(export(owner, "native").files.values())
    assert b"hunter2" not in everything
    assert b"my-laptop" not in everything


def test_a_workspace_keeps_only_so_much(owner, profile, monkeypatch):
    files = {"a.png": (card := as_png(card_of(PLAIN, PLAIN | {"id": "twin"})))}
    monkeypatch.setattr(editing, "MAX_ORIGINALS_BYTES", len(card) * 1.5)
    for status in ("created", "unchanged"):
        items = [(item.status, "no room" in str(item.notes)) for item in bring(owner, files)]
        assert items == [(status, False), (status, True)]
    with pytest.raises(ValidationError, match="over 20 MB in all"):
        profile_update(owner, profile, {}, attachments=Attachments(original=("b.png", card)))
    assert Original.objects.get().profile == scout()


def test_a_card_with_no_profile_or_a_damaged_one_says_so(owner):
    whole = as_png(card_of(PLAIN))
    files = {"a.png": as_png(card_of()), "b.json": card_of(), "c.png": whole[:-20]}
    items = sorted(bring(owner, files), key=lambda item: item.path)
    found = [(item.status, item.notes[0].split(".")[0]) for item in items]
    none = ("skipped", "It embeds no agent profile")
    assert found == [none, none, ("failed", "The picture is damaged or cut short")]
