import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agentsettings.common.errors import NotFound
from governor.learning.golden.cases import case_delete, case_save
from governor.learning.models import Case
from governor.runs.planning.plans import Task
from tests.support.cast import launch
from tests.support.pages import text

CASES = "/profiles/helper/cases"
FILE = '{"name": "Sum", "prompt": "2 + 2?"}\n{"prompt": "Café\u2028?", "rubric": "Kind."}\n'


def imported(api, content):
    items = api.post(f"{CASES}/import", content).json()["items"]
    return [item["status"] for item in items], items


@pytest.mark.parametrize(
    "saved", [FILE, f"\ufeff{FILE}", FILE.replace("\n", "\r\n"), FILE.replace("\n", "\n \n")]
)
def test_importing_again_changes_nothing_however_the_file_was_saved(api, profile, saved):
    assert imported(api, FILE.encode())[0] == ["created"] * 2
    assert imported(api, saved.encode())[0] == ["unchanged"] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "Invalid JSON"),
        ("[]", "not of type 'object'"),
        ('{"prompt": "a\\u0000"}', "NUL"),
        ('{"prompt": "a", "project": "gone"}', "no project"),
        ('{"prompt": "a", "checks": {"regex": "a+"}}', "regex"),
        ('{"prompt": "a", "checks": {"succeeded": false}}', "at least one check"),
        ('{"prompt": "a", "checks": {"succeeded": false, "answer_lacks": []}}', "at least one"),
        ('{"prompt": "a", "checks": {"tool_not_called": ["task.lst"]}}', "mean task.list?"),
        ('{"prompt": "a", "checks": {"tool_not_called": ["Bash"]}}', "only the gateway's"),
        ('{"prompt": "a", "checks": {"tool_not_called": [1]}}', "not of type 'string'"),
        ('{"prompt": "a", "name": "Sum"}', "earlier line"),
    ],
)
def test_a_bad_line_fails_alone(api, profile, line, cause):
    statuses, items = imported(api, FILE.replace("\n", f"\n\n{line}\n", 1).encode())
    assert (statuses, items[1]["line"]) == (["created", "failed", "created"], 3)
    assert cause in items[1]["detail"]
    assert api.get(CASES).json()["count"] == 2


def test_an_upload_in_another_encoding_is_told_so(pages, profile):
    file = SimpleUploadedFile("cases.jsonl", FILE.encode("utf-16"))
    assert "not UTF-8" in text(pages.post("case_import", profile.pk, file=file))


def test_a_case_is_made_from_a_run_and_survives_its_form(owner, api, pages, profile):
    run = launch(owner, profile, task=Task("Fix it")).run
    assert "Add to golden set" in text(pages.get("run", run.pk))
    form = "form:has([name=rubric])"
    pages.submit(pages.get("case_from_run", run.pk), form, answer_lacks="sorry\r\n", max_cost_usd=0)
    [case] = api.get(CASES).json()["items"]
    assert (case["prompt"], case["project"]) == ("Fix it", "default")
    assert case["checks"] == {"succeeded": True, "answer_lacks": ["sorry"], "max_cost_usd": 0}

    pages.submit(pages.get("case_edit", profile.pk, case["id"]), form, name="Fix")
    assert api.get(CASES).json()["items"] == [case | {"name": "Fix"}]


def test_saving_a_case_undoes_nothing_done_since_it_was_read(owner, profile):
    case_save(owner, Case(profile=profile), name="Sum", project="default", prompt="2 + 2?")
    stale = Case.objects.get()

    case_save(owner, Case.objects.get(), prompt="3 + 3?")
    case_save(owner, stale, rubric="Is right.")
    assert Case.objects.values_list("prompt", "rubric").get() == ("3 + 3?", "Is right.")

    case_delete(owner, Case.objects.get())
    with pytest.raises(NotFound):
        case_save(owner, stale, rubric="Is short.")


def test_a_tool_is_saved_by_its_dotted_name_and_a_misspelt_one_is_refused(pages, profile):
    form, opened = "form:has([name=rubric])", pages.get("case_new", profile.pk)
    typed = {"name": "Quiet", "prompt": "Look only."}
    refused = pages.submit(opened, form, tool_not_called="backlog.craete", **typed)
    assert "Did you mean backlog.create?" in text(refused, ".field:has([name=tool_not_called])")

    pages.submit(refused, form, tool_not_called="backlog__create\r\nTask.Create")
    assert Case.objects.get().checks["tool_not_called"] == ["backlog.create", "task.create"]


def test_the_form_keeps_an_imported_text_that_spans_lines(api, pages, profile):
    checks = {"succeeded": True, "answer_contains": ["if x:\n    return"]}
    case = api.post(CASES, {"name": "Code", "prompt": "Write.", "checks": checks}).json()
    opened = pages.get("case_edit", profile.pk, case["id"])
    pages.submit(opened, "form:has([name=rubric])", name="Renamed")
    assert Case.objects.values_list("name", "checks").get() == ("Renamed", checks)


def test_a_case_whose_project_is_gone_is_not_moved_unasked(api, pages, profile):
    case = api.post(CASES, {"name": "Sum", "prompt": "2 + 2?"}).json()
    Case.objects.update(project=None)
    opened = pages.get("case_edit", profile.pk, case["id"])
    assert pages.submit(opened, "form:has([name=rubric])").status_code == 422
    assert Case.objects.get().project is None
