import io
import json
import stat
import zipfile

import pytest

from capabilities.models import McpServer, Skill
from profiles.formats import importing
from profiles.formats.reading import Draft, Format, Kind, Status
from profiles.formats.sources import SourceFile
from profiles.models import Profile
from tests.support.cast import make_profile


def test_a_folder_format_gets_the_files_nearest_to_it_and_no_others(owner, monkeypatch):
    def read(source, into):
        paths = [file.path for file in source.companions]
        return [Draft(source.file.location.parent.name, lambda: (Status.CREATED, paths))]

    folders = Format(Kind.SKILL, lambda file: file.location.name == "index", read, owns_folder=True)
    monkeypatch.setattr(importing, "FORMATS", [folders, *importing.FORMATS])
    paths = ["a/docs/x.md", "a/index", "a/b/index", "a/b/y.md", "ab/z.md"]
    a, b, z = importing.import_files(owner, [SourceFile(p, b"") for p in paths], dry_run=False)
    assert (a.notes, b.notes, z.path) == (["a/docs/x.md"], ["a/b/y.md"], "ab/z.md")


def document(name, text):
    return f"---\nname: {name}\ndescription: {text}\n---\nText".encode()


def server(name, text):
    return json.dumps({"mcpServers": {name: {"command": text, "description": text}}}).encode()


KINDS = {
    "a.md": (document, Profile),
    "SKILL.md": (document, Skill),
    "mcp.json": (server, McpServer),
}


@pytest.mark.parametrize("path", KINDS)
@pytest.mark.parametrize(
    "names",
    [("C# Expert", "C++ Expert", "c-expert"), ("张伟", "章伟"), ("x" * 70 + "1", "x" * 70 + "2")],
    ids=["symbols", "one sound", "long"],
)
def test_names_that_would_share_a_slug_stay_apart(owner, path, names):
    write, model = KINDS[path]
    texts = [f"text-{number}" for number in range(len(names))]
    files = [SourceFile(f"{t}/{path}", write(n, t)) for n, t in zip(names, texts, strict=True)]
    preview = importing.import_files(owner, files, dry_run=True)
    one_by_one = [importing.import_files(owner, [file], dry_run=False)[0] for file in files]

    assert preview == one_by_one
    assert sorted(row.description for row in model.objects.filter(built_in=False)) == texts
    assert f"Its internal name is “{preview[1].name}”." in preview[1].notes
    again = importing.import_files(owner, files[::-1], dry_run=False)
    assert {item.status for item in again} == {"unchanged"}


def test_a_profile_is_found_by_its_name_under_a_shorter_slug(owner):
    make_profile(owner, "C# Expert", slug="c-expert")
    files = [SourceFile("a.md", document("C# Expert", "New"))]
    [item] = importing.import_files(owner, files, dry_run=False)
    assert (item.name, item.status) == ("c-expert", "updated")


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("path", KINDS)
def test_a_second_definition_never_replaces_the_first(owner, path, dry_run):
    write, model = KINDS[path]
    texts = ["first", "first", "other", "other"]
    files = [SourceFile(f"{n}/{path}", write("hub", text)) for n, text in enumerate(texts)]
    items = importing.import_files(owner, files, dry_run=dry_run)
    others = ["failed", "failed"] if model is McpServer else ["created", "skipped"]
    assert [item.status for item in items] == ["created", "skipped", *others]
    saved = sorted(row.description for row in model.objects.filter(built_in=False))
    assert saved == ([] if dry_run else ["first"] if model is McpServer else ["first", "other"])


@pytest.mark.parametrize("path", ["agents/hub.md", "skills/hub/SKILL.md"])
def test_two_plugins_keep_their_own_thing_of_one_name(owner, path):
    files = [SourceFile(f"kit/{each}/{path}", document("Hub", each)) for each in ("web", "github")]
    first, second = importing.import_files(owner, files, dry_run=False)
    assert (first.name, second.name[:-4], second.status) == ("hub", "hub-github-", "created")
    assert "Its internal name is “hub”." not in second.notes
    for again in (files[::-1], files[1:]):
        items = importing.import_files(owner, again, dry_run=False)
        assert (items[0].name, {item.status for item in items}) == (second.name, {"unchanged"})


def test_one_folder_cannot_have_a_name_twice(owner):
    files = [SourceFile(f"agents/{each}.md", document("hub", each)) for each in "ab"]
    assert importing.import_files(owner, files, dry_run=False)[1].status == "failed"


def test_a_zips_links_and_dependencies_are_named_and_not_read(owner):
    link = zipfile.ZipInfo("triage/SKILL.md")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(link, "elsewhere.md")
        for name in ("a", "b"):
            archive.writestr(f"node_modules/{name}/agents/a.md", document(name, "Theirs"))
    items = importing.import_files(owner, [SourceFile("a.zip", content.getvalue())], dry_run=False)
    assert [(item.path, item.status) for item in items] == [
        ("a.zip/node_modules", "skipped"),
        ("a.zip/triage/SKILL.md", "skipped"),
    ]


def test_each_new_subagent_takes_few_queries(owner, django_assert_max_num_queries):
    files = [SourceFile(f"{number}.md", document(f"a{number}", "Reviews")) for number in range(20)]
    with django_assert_max_num_queries(19 * len(files)):
        items = importing.import_files(owner, files, dry_run=False)
    assert [item.status for item in items] == [Status.CREATED] * len(files)
