import json
import zipfile
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.services.workspaces import workspace_update
from capabilities.mcps.selectors import servers_of
from capabilities.mcps.services import server_disable, server_save
from capabilities.models import ServerTool
from capabilities.skills.services import skill_create, skill_update, skills_of
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.models import SETTINGS
from profiles.services.editing import Attachments, profile_create, profile_update
from profiles.services.library import model_add, preset_put
from profiles.services.lifecycle import profile_promote
from tests.support.archives import zipped
from tests.support.cast import launch
from tests.support.configuration import assert_exports_all_of, changed_files
from tests.support.images import picture

PINNED = Path(__file__).with_name("pinned")
DOCUMENT = "profiles/helper/profile.agentsettings.json"
TEXT = st.text('aé🙂 \n\r\t\ufeff\u2028-#{}"\\', max_size=12)
NAMES = st.lists(st.sampled_from(["a", "b"]), unique=True)
VALUES = st.fixed_dictionaries(
    {
        **dict.fromkeys(["persona", "instructions", "pr_template", "custom_base_prompt"], TEXT),
        **dict.fromkeys(
            ["script_allowlist", "visible_skills", "allowed_callers"], st.none() | NAMES
        ),
        **dict.fromkeys(["require_review", "can_delegate", "allow_as_subagent"], st.booleans()),
        "description": TEXT,
        "fragments": st.dictionaries(st.sampled_from(["A", "a", "SKILL", "memory/x", "é ."]), TEXT),
        "capability_allowlist": st.lists(st.sampled_from(["hub.Get", "supacloud.read.*"])),
        "native_tools": st.lists(st.sampled_from(["read", "shell"])),
        "max_turns": st.none() | st.integers(1, 99),
        "success_value_usd": st.floats(0, 100),
        "retry_policy": st.just({}) | st.just({"unknown": [1]}),
    }
)


def bring(actor, files, dry_run=False):
    return import_files(actor, [SourceFile(*file) for file in files.items()], dry_run=dry_run)


def statuses(items):
    return {item.status for item in items}


def state(actor):
    workspace = actor.workspace
    return [
        list(
            workspace.profiles.values(*SETTINGS, "foreign", "is_workspace_default", "avatar__png")
        ),
        list(skills_of(workspace).values("name", "label", "instructions", "enabled")),
        list(workspace.presets.values("name", "text", "keeps_cli_prompt")),
        list(
            servers_of(workspace)
            .values("name", "config", "enabled", "tools__tier", "tools__enabled")
            .order_by("name")
        ),
    ]


def edited(files, settings=(), **changes):
    document = json.loads(files[DOCUMENT]) | changes
    document["settings"].update(settings)
    return files | {DOCUMENT: json.dumps(document).encode()}


@settings(max_examples=8)
@given(VALUES, TEXT, st.booleans())
def test_export_then_import_loses_nothing_and_again_changes_nothing(
    owner, outsider, values, text, on
):
    with transaction.atomic():
        attachments = Attachments(picture() if on else None, foreign={"llms": {"key": text}})
        helper = profile_create(owner, values | {"name": "Helper"}, attachments=attachments)
        profile_promote(owner, helper if on else owner.workspace.profiles.get(slug="coder"))
        skill_create(owner, name="tidy", instructions=text, enabled=on)
        skill_update(owner, skills_of(owner.workspace).filter(built_in=True)[0].name, enabled=on)
        preset_put(owner, "House / style", f"{text}.", keeps_cli_prompt=True)
        server_disable(owner, "context7")
        hub = server_save(owner, name="hub", config={"command": "hub"}, enabled=False)
        ServerTool.objects.create(server=hub, name="Get", tier="deploy", enabled=on)
        files = changed_files(owner)

        assert statuses(bring(outsider, files)) <= {"created", "updated"}
        assert state(outsider) == state(owner)
        assert changed_files(outsider) == files
        assert statuses(bring(outsider, files) + bring(owner, files)) == {"unchanged"}
        transaction.set_rollback(True)


def test_untouched_built_ins_are_left_out(owner):
    assert changed_files(owner) == {}


def test_a_server_leaves_without_its_secret_and_arrives_disabled(owner, outsider):
    config = {"command": "hub", "env": {"API_TOKEN": "hunter2-hunter2"}}
    server_save(owner, name="hub", config=config, enabled=False)
    server_save(owner, name="plain", config={"command": "plain"}, enabled=False)
    servers_of(owner.workspace).filter(built_in=False).update(enabled=True, host_trusted=True)
    files = changed_files(owner)
    assert b"hunter2" not in b"".join(files.values())
    bring(outsider, files)
    arrived = servers_of(outsider.workspace).filter(built_in=False)
    assert list(arrived.values_list("enabled", "host_trusted")) == [(False, False)] * 2


@pytest.mark.parametrize(
    "resave",
    [
        lambda files: {path: b"\xef\xbb\xbf" + data for path, data in files.items()},
        lambda files: {path: data.replace(b"\n", b"\r\n") for path, data in files.items()},
        lambda files: {"a.zip": zipped({p.replace("/", "\\"): d for p, d in files.items()})},
        lambda files: {"a.zip": zipped(files | {f"__MACOSX/{p}": b"\0" for p in files})},
    ],
)
def test_files_as_other_systems_save_them_read_the_same(owner, profile, resave):
    profile_update(owner, profile, {"instructions": "One\n\nTwo\n", "fragments": {"A": "é\n"}})
    assert statuses(bring(owner, resave(changed_files(owner)))) == {"unchanged"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"settings": {"persona": {"file": "../gone.md"}}}, "gone.md is missing"),
        ({"settings": {"name": None}}, "name"),
        ({"settings": {"colour": "red"}}, "colour"),
    ],
)
def test_a_broken_folder_fails_alone(owner, outsider, profile, changes, cause):
    skill_create(owner, name="tidy")
    skill, broken = bring(outsider, edited(changed_files(owner), **changes))
    assert (skill.status, broken.status) == ("created", "failed")
    assert cause in broken.notes[0]


def test_a_model_that_the_catalog_lacks_requires_configuration(owner, outsider, profile):
    files = edited(changed_files(owner), {"model_policy": "fixed", "fixed_model": "own"})
    bring(outsider, files)
    assert outsider.workspace.profiles.get(slug="helper").unmapped_model == "own"


@pytest.mark.parametrize(
    "model", [{"model_policy": "fixed", "fixed_model": "own"}, {"unmapped_model": "own"}]
)
def test_importing_again_keeps_the_model_chosen_since(owner, profile, model):
    files = edited(changed_files(owner), model)
    bring(owner, files)
    profile_update(owner, profile, {"model_policy": "fixed", "fixed_model": "claude-opus-5"})
    [item] = bring(owner, files)
    assert (item.status, item.notes) == ("unchanged", ["The model chosen here is kept."])


def test_replacing_a_built_in_is_said(owner, profile):
    [item] = bring(owner, edited(changed_files(owner), {"slug": "Reviewer"}))
    assert "Replaces the built-in Reviewer." in item.notes


def test_a_preview_knows_the_preset_and_skills_that_come_with_a_profile(owner, outsider):
    preset_put(owner, "Terse", "Be terse.")
    skill_create(owner, name="tidy")
    base = {"base_prompt": "preset", "base_prompt_preset": "Terse"}
    profile_create(owner, base | {"name": "Helper", "visible_skills": ["tidy"]})
    files, before = changed_files(owner), state(outsider)

    preview = bring(outsider, files, dry_run=True)
    assert state(outsider) == before
    assert preview == bring(outsider, files)
    assert statuses(preview) == {"created"}


def test_the_workspaces_autonomy_travels_with_it(owner, outsider, profile):
    held = {"autonomy_level": "supervised", "autonomy_overrides": {"destructive": "deny"}}
    owner = replace(owner, workspace=workspace_update(owner, **held))
    files = changed_files(owner)
    items = bring(outsider, files)
    assert Workspace.objects.filter(pk=outsider.workspace.pk, **held).exists()
    assert items[-1].notes == ["Replaces autonomy_level, autonomy_overrides."]
    assert statuses(bring(outsider, files)) == {"unchanged"}


def test_autonomy_that_one_profile_leaves_behind_is_named_at_both_ends(owner, outsider, profile):
    owner.workspace.projects.update(autonomy_level="observe")
    alone = export(owner, "native", profile)
    assert "Not carried over: the autonomy of these projects: default." in alone.notes
    assert "may be allowed more" in " ".join(alone.notes)
    [item] = bring(outsider, alone.files)
    assert "It takes this workspace's autonomy, Trusted." in item.notes[-1]


def test_an_export_names_what_only_a_backup_holds(owner, profile):
    profile.overlays.create(person=owner.user, values={"native_tools": []})
    assert "Only a backup holds: people's overlays." in export(owner, "native").notes


@pytest.fixture
def own_model(owner, profile):
    prices = {"input_price": Decimal("1.5"), "output_price": Decimal(6)}
    model_add(owner, agent="claude", model_id="acme/own", **prices)
    fixed = profile_update(owner, profile, {"model_policy": "fixed", "fixed_model": "acme/own"})
    return profile_promote(owner, fixed)


def test_a_default_brings_the_model_that_an_admin_added(owner, outsider, own_model):
    files = changed_files(owner)
    preview = bring(outsider, files, dry_run=True)
    assert preview == bring(outsider, files)
    assert state(outsider) == state(owner)
    assert outsider.workspace.catalog.get().input_price == Decimal("1.5")
    assert statuses(bring(outsider, files)) == {"unchanged"}
    assert export(owner, "native", own_model).files.keys() >= files.keys()


def test_a_default_whose_model_is_not_in_the_files_can_still_run(owner, outsider, own_model):
    [item] = bring(outsider, {DOCUMENT: changed_files(owner)[DOCUMENT]})
    assert "“acme/own” is not in the catalog" in item.notes[0]
    assert launch(outsider).run.profile.slug == "helper"


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (lambda document: document["tools"]["get"].update(enabled=False), "the tool get"),
        (lambda document: document.update(enabled=False), "being disabled"),
    ],
)
def test_a_change_that_a_server_in_use_does_not_get_is_a_failure(owner, change, difference):
    hub = server_save(owner, name="hub", config={"command": "hub"}, enabled=True)
    ServerTool.objects.create(server=hub, name="get", tier="ops")
    [(path, content)] = changed_files(owner).items()
    change(document := json.loads(content))
    [item] = bring(owner, {path: json.dumps(document).encode()})
    assert (item.status, f"in {difference}." in item.notes[0]) == ("failed", True)


@pytest.mark.parametrize("pinned", sorted(PINNED.glob("*.zip")), ids=lambda path: path.stem)
def test_an_export_from_an_earlier_release_imports_whole(owner, pinned):
    items = bring(owner, {pinned.name: pinned.read_bytes()})
    assert statuses(items) == {"created", "updated"}

    assert_exports_all_of(owner, zipfile.ZipFile(pinned))


def test_more_autonomy_is_reported_as_wider_access(owner, outsider):
    owner = replace(owner, workspace=workspace_update(owner, autonomy_level="autonomous"))
    [item] = bring(outsider, changed_files(owner), dry_run=True)
    assert item.notes[-1].startswith("Widens access")
