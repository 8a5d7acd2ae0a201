"""Our entries go into the text of a settings file, and come out again."""

import json
import random
import tomllib

import json5
import pytest

from governor.runner.everyday.setup.entries import Unfit, add, undo

PROGRAM = "/opt/data/agentsettings-hook.py"
HOOK = {"matcher": "*", "hooks": [{"type": "command", "command": f"python {PROGRAM}"}]}
BRIDGE = {"command": "python", "args": ["-m", "governor.runner.everyday.bridge"]}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": 'lint // "ü", ]'}]}


def entry(file, keys, value, joins_list=False):
    keys = keys.split(".")
    return {"client": "c", "file": file, "keys": keys, "value": value, "joins_list": joins_list}


def ours(file):
    return [
        entry(file, "hooks.Before", HOOK, joins_list=True),
        entry(file, "hooks.Stop", HOOK, joins_list=True),
        entry(file, "servers.agentsettings", BRIDGE),
        entry(file, "features.hooks", True),
    ]


def with_ours(data):
    hooks = data.get("hooks", {})
    return data | {
        "hooks": hooks | {name: [*hooks.get(name, []), HOOK] for name in ["Before", "Stop"]},
        "servers": data.get("servers", {}) | {"agentsettings": BRIDGE},
        "features": data.get("features", {}) | {"hooks": True},
    }


def stored(record):
    return json.loads(json.dumps(record))


def some_json(dice):
    """Settings in any layout, with numbered comments wherever one can go."""
    newline, comments = dice.choice(["\n", "\r\n"]), iter(range(10_000))
    gaps = dice.choice([[""], [" "], ["\n  "], ["\n\t", " ", "", " // note{},\n", "/* note{}] */"]])

    def gap():
        return dice.choice(gaps).format(next(comments)).replace("\n", newline)

    def written(value):
        if isinstance(value, dict):
            ends, parts = "{}", [f'"{k}"{gap()}:{gap()}{written(v)}' for k, v in value.items()]
        elif isinstance(value, list):
            ends, parts = "[]", list(map(written, value))
        else:
            return json.dumps(value, ensure_ascii=False)
        comma = "," * (bool(parts) and dice.random() < 0.3)
        return ends[0] + ",".join(gap() + part + gap() for part in parts) + comma + gap() + ends[1]

    def some(**members):
        return dict(dice.sample(list(members.items()), dice.randint(0, len(members))))

    data = some(
        theme=1.5,
        hooks=some(Before=[THEIRS] * dice.randint(0, 2), After=[]),
        servers=some(agentsettings={"url": "https://old.example"}, other={}),
        features=some(hooks=dice.random() < 0.5, more=None),
    )
    return gap() + written(data) + gap()


def some_toml(dice):
    group = '[[hooks.{0}]] # note\nmatcher = "x"\n[[hooks.{0}.hooks]]\ncommand = """\n[a]\n"""\n'
    ways = [
        [("", ""), ("model = 'a#b' # note\n", ""), ("list = [\n  [1], # note\n]\n", "")],
        [
            ("", ""),
            ("", group.format("Before")),
            ("", group.format("Before") + group.format("After") + group.format("Before")),
            ("", "[hooks]\nBefore = [\n  {matcher = 'x'}, # note\n]\n"),
            ("", "[hooks]\nBefore = []\n"),
            ("hooks = { After = [] }\n", ""),
        ],
        [
            ("", ""),
            ("", '[servers.other]\nurl = "x"\n'),
            ("", '[servers."agentsettings"]\nurl = "x"\n\n[servers.agentsettings.env]\nA = "1"\n'),
            ("", '[servers]\nagentsettings = { url = "x" }\nother.url = "y"\n'),
            ('servers.agentsettings.url = "x"\nservers.agentsettings.a = 1\n', ""),
            ("servers = {other = {url = 'x'}, agentsettings = {url = 'y'}}\n", ""),
        ],
        [
            ("", ""),
            ("", "  [ features ]\n  hooks = false # note\n"),
            ("", "[features]\nmore = true\n"),
            ("", "[features.deep]\nmore = true\n"),
            ("features.more = true\n", ""),
        ],
    ]
    parts = [dice.choice(way) for way in dice.sample(ways, len(ways))]
    text = "".join(top for top, _ in parts) + "".join(f"\n# note\n{rest}" for _, rest in parts)
    return text.removesuffix(dice.choice(["", "\n"])).replace("\n", dice.choice(["\n", "\r\n"]))


@pytest.mark.parametrize(
    ("file", "some_text", "parse", "comment"),
    [("a.json", some_json, json5.loads, "//"), ("a.toml", some_toml, tomllib.loads, "#")],
)
def test_any_file_gains_just_our_entries_and_gets_its_bytes_back(file, some_text, parse, comment):
    for seed in range(30):
        dice = random.Random(seed)
        text, bom = some_text(dice), dice.choice(["", "\ufeff"])

        after, record = add(bom + text, ours(file))

        assert undo(after, stored(record)) == bom + text
        assert after.startswith(bom)
        after = after.removeprefix(bom)
        assert parse(after) == with_ours(parse(text))
        assert "\r\n" not in text or "\n" not in after.replace("\r\n", "")
        later = undo(f"{bom}{after}\n{comment} later", stored(record)).removeprefix(bom)
        assert later.endswith(f"{comment} later")
        assert parse(later) == parse(text)
        if "old.example" not in text:  # Comments inside a server go when it is replaced.
            assert after.count("note") == later.count("note") == text.count("note")


def test_json_is_added_in_the_style_of_the_file():
    text = '{\n\t"a": 1, // one\n\t"list": [\n\t\t1 // first\n\t],\n}\n'
    entries = [entry("a.json", "list", 2, joins_list=True), entry("a.json", "b.c", 3)]

    after, record = add(text, entries)

    assert after == (
        '{\n\t"a": 1, // one\n\t"list": [\n\t\t1, // first\n\t\t2\n\t],\n'
        '\t"b": {\n\t\t"c": 3\n\t},\n}\n'
    )
    assert undo(after.replace("one", "uno"), record) == text.replace("one", "uno")


def test_a_comment_above_a_later_table_outlives_ours():
    text = 'model = "a"\n'
    after, record = add(text, ours("a.toml"))
    later = '\n# For work.\n[servers.work]\nurl = "x"\n'

    assert undo(after + later, record) == text + later


def test_a_copy_of_an_ordinary_file_is_not_kept():
    text = json.dumps({"key": "private", "servers": {}, "hooks": {"Stop": [THEIRS]}}, indent=2)

    assert "private" not in json.dumps(add(text, ours("a.json"))[1])


def test_a_hook_that_the_person_put_in_our_group_stays():
    after, record = add(None, ours("a.json"))
    data = json.loads(after)
    data["hooks"]["Before"][0]["hooks"] += THEIRS["hooks"]
    data["hooks"]["Stop"][0]["hooks"][0]["timeout"] = 5

    left = json.loads(undo(json.dumps(data), record))

    assert left == {"hooks": {"Before": [{"matcher": "*", "hooks": THEIRS["hooks"]}]}}


def test_a_server_that_the_person_put_in_place_of_ours_stays():
    after, record = add("{}", ours("a.json"))
    data = json.loads(after) | {"servers": {"agentsettings": {"url": "new"}}}

    assert json.loads(undo(json.dumps(data), record)) == {"servers": data["servers"]}


def test_a_file_of_hooks_keeps_its_version_while_it_has_the_persons_hooks():
    after, record = add(None, [entry("a.json", "version", 1), ours("a.json")[0]])
    data = json.loads(after)
    data["hooks"]["After"] = [THEIRS]

    assert undo(after, record) is None
    assert json.loads(undo(json.dumps(data), record)) == {
        "version": 1,
        "hooks": {"After": [THEIRS]},
    }


@pytest.mark.parametrize("file", ["a.json", "a.toml"])
def test_the_entries_of_an_install_that_left_no_record_are_replaced(file):
    elsewhere = (
        add(None, ours(file))[0].replace("/opt", "/old").replace('"python"', '"/old/python"')
    )

    after, record = add(elsewhere, ours(file))

    assert "/old" not in after
    assert after.count(PROGRAM) == 2
    assert "agentsettings" not in undo(after, record)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("a.json", '{\n/* a\nb */ "a": }', "not valid JSON: Expecting value: line 3"),
        ("a.json", "{,}", "not valid JSON"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.json", "{}".encode("utf-16").decode(errors="surrogateescape"), "not UTF-8"),
        ("a.json", "[]", "must hold an object"),
        ("a.json", '{"hooks": null}', "hooks must be an object"),
        ("a.json", '{"hooks": {"Stop": {}}}', "hooks.Stop must be a list"),
        ("a.toml", "a = 1\na = 2", "not valid TOML"),
        ("a.toml", "[[servers]]", "servers must be an object"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_understood_is_refused(file, text, cause):
    with pytest.raises(Unfit, match=cause):
        add(text, ours(file))


def test_an_item_that_the_person_already_had_stays():
    text = json.dumps({"allow": ["x", f"Read({PROGRAM})"]})
    after, record = add(text, [entry("a.json", "allow", item, joins_list=True) for item in "xy"])

    assert undo(f"{after} // later", stored(record)) == f"{text} // later"
