from profiles.formats import importing
from profiles.formats.reading import Draft, Format
from profiles.formats.report import Kind, Status
from profiles.formats.sources import SourceFile


def test_a_folder_format_gets_the_files_nearest_to_it_and_no_others(owner, monkeypatch):
    def read(source, into):
        paths = [file.path for file in source.companions]
        return [Draft(source.file.location.parent.name, lambda: (Status.CREATED, paths))]

    folders = Format(Kind.SKILL, lambda file: file.location.name == "index", read, owns_folder=True)
    monkeypatch.setattr(importing, "FORMATS", [folders, *importing.FORMATS])
    paths = ["a/docs/x.md", "a/index", "a/b/index", "a/b/y.md", "ab/z.md"]
    a, b, z = importing.import_files(owner, [SourceFile(p, b"") for p in paths], dry_run=False)
    assert (a.notes, b.notes, z.path) == (["a/docs/x.md"], ["a/b/y.md"], "ab/z.md")
