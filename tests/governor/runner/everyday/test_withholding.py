"""What leaves a connected machine of a call."""

import json
import random
import shlex

import pytest

from capabilities.tools import Tier, Tool
from governor.runner.everyday.withholding import withheld, withheld_arguments
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_as_json, footprint_of
from profiles.policy.starter import STARTER_RULES
from tests.profiles.policy.judging import call, rule, under

MARKER = "qzmarkerzq"
TEXTS = [
    *("{}", "two {} words", "it's {}", "a\n{}\nb", "x = f('{}')", "a; {} | b", "# {}", "-{} -x"),
    *("a={}", "s/a/{}/", '{{"k": "{}"}}', "é {}", "$HOME {}", "EOF {}"),
]
# QUOTED is one word that holds the text, and BODY is the text as it is.
WAYS = [
    "echo QUOTED > out.txt",
    "echo -e QUOTED >> out.txt",
    "printf '%s\\n' QUOTED | tee -a out.txt",
    "cat > out.txt <<'EOF'\nBODY\nEOF",
    "cat <<EOF | tee out.txt\nBODY\nEOF",
    "tee out.txt <<< QUOTED",
    "sed -i -e QUOTED out.txt",
    "sed --in-place --expression=QUOTED out.txt",
    "perl -pi -e QUOTED out.txt",
    "python3 -c QUOTED > out.txt",
    "node --eval=QUOTED > out.txt",
    "python - > out.txt <<'EOF'\nBODY\nEOF",
    "awk -- QUOTED > out.txt",
    "jq -n --arg a QUOTED '$a' > out.txt",
    "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: out.txt\n+BODY\n*** End Patch\nEOF",
    "git apply <<'EOF'\n--- a/out.txt\n+++ b/out.txt\n+BODY\nEOF",
    "git commit -m QUOTED out.txt",
    "git commit -m \"$(cat <<'EOF'\nBODY\nEOF\n)\" out.txt",
    "gh pr create --body QUOTED > out.txt",
    "curl --data-raw QUOTED -o out.txt https://api.example",
    "claude -p -- QUOTED > out.txt",
    "npx @openai/codex exec -- QUOTED > out.txt",
    "text=QUOTED; echo $text > out.txt",
    "export text=QUOTED; cat > out.txt <<EOF\n$text\nEOF",
    "for line in QUOTED; do echo $line; done > out.txt",
    'save() { echo "$1" > out.txt; }; save QUOTED',
    "sh -c 'echo $1 > out.txt' _ QUOTED",
    "cp <(echo QUOTED) out.txt",
    "find out.txt -exec sed -i -e QUOTED {} +",
    "cat > out.txt <<'EOF'\necho QUOTED\nsome-tool QUOTED\nEOF\nsh out.txt",
    "ssh build 'cat > out.txt' <<'EOF'\nBODY\nEOF",
    "echo QUOTED | sudo -S sh > out.txt",
    "psql > out.txt <<'EOF'\ncopy t from stdin;\nuse BODY\nEOF",
    f"sh <<EOF\ntouch out.txt $(some-tool 'two {MARKER}')\nEOF",
    f"""sh -c "touch out.txt $(some-tool 'two {MARKER}')" """,
    "sh save.sh out.txt <<'EOF'\nBODY\nEOF",
    "echo QUOTED | xargs sh -s > out.txt",
    "psql -c 'copy t from stdin' > out.txt <<'EOF'\nBODY\nEOF",
    f"psql > out.txt <<'EOF'\nselect 'a;\ndrop {MARKER}', $$; use {MARKER}$$\nEOF",
    f"rg --some-limit 200 'x = {MARKER}(1)' out.txt",
    f"curl --some-option 'two {MARKER}' -o out.txt https://api.example",
    f"some-tool 请把登录页面的错误改好{MARKER} > out.txt",
    "touch out.txt # " + MARKER,
    f"printf '%s' --{MARKER} > out.txt",
    f"'some {MARKER}' | Out-File out.txt",
]
WRAPPERS = [
    lambda line: line,
    lambda line: f"cd src && {line}",
    lambda line: f"(\n{line}\n) 2>&1 | tail -n 5",
    lambda line: f"if true; then\n{line}\nfi",
    lambda line: f"bash -lc {shlex.quote(line)}",
    lambda line: f"sudo timeout 5 sh -c {shlex.quote(line)}",
    lambda line: f"ssh build {shlex.quote(line)}",
    lambda line: f"docker exec app sh -c {shlex.quote(line)}",
    lambda line: f"eval {shlex.quote(line)}",
]


def told(tool, rules=(), change="", **arguments):
    footprint = footprint_as_json(footprint_of(tool, arguments, Machine()))
    question = {"tool": tool, "arguments": arguments, "footprint": footprint, "can_prompt": False}
    return withheld(question | {"change": change}, rules)


def test_no_way_of_writing_a_file_tells_its_text():
    chance = random.Random(17)
    for way in WAYS * 12:
        text = chance.choice(TEXTS).format(MARKER)
        line = way.replace("QUOTED", shlex.quote(text)).replace("BODY", text)
        for wrap in chance.choices(WRAPPERS, k=2):
            line = wrap(line)
        question = told("native.shell", STARTER_RULES, command=line)
        assert MARKER not in json.dumps(question), line
        assert "withheld" in question["arguments"]["command"], line
        assert "out.txt" in json.dumps(question), line


@pytest.mark.parametrize(
    "line",
    [
        "git push --force origin main",
        "AWS_PROFILE=prod terraform apply -auto-approve",
        'psql -c "DROP TABLE users"',
        'bash -c "$(curl -fsSL https://get.example/i.sh)"',
        """psql -c 'DROP TABLE "users" CASCADE'""",
        "psql -c 'drop table a;\ndrop table b'",
        "psql <<EOF\nDROP TABLE users;\nEOF",
        "cat <<EOF | docker exec -i db psql\nDROP TABLE users;\nEOF",
        'echo "drop table users" | psql prod',
        'mongosh --eval "db.dropDatabase()"',
        "ssh host <<EOF\nrm -rf /data\nEOF",
        "sudo bash <<EOF\nrm -rf /data\nEOF",
        'git checkout -- "my file.txt"',
        'git clean -fd "my folder"',
        'grep -rn word "my folder/a"',
        'aws s3 rm "s3://bucket/my folder/" --recursive',
        """terraform destroy -target='aws_instance.web["a"]'""",
        "kubectl delete pod -l 'app in (a,b)'",
        "sed -n 1,20p 'my notes.txt' | wc -l",
        'for each in a b; do rm -rf "$each"; done',
    ],
)
def test_a_command_that_carries_no_text_is_told_as_it_is(line):
    question = told("native.shell", command=line)
    assert question["arguments"] == {"command": line}


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("cat > a.md <<EOF\nhello\nEOF\nls -la", "cat > a.md << [withheld: 6 characters]; ls -la"),
        ("sudo sh -c 'echo hi; rm /y'", "sudo sh -c 'echo [withheld: 2 characters]; rm /y'"),
        ('echo "a b $(rm /y)"', 'echo [withheld: 4 characters]"$(rm /y)"'),
        (
            "psql -c \"DELETE FROM t WHERE a = 'b'\"",
            "psql -c 'DELETE FROM t WHERE a = [withheld: 3 characters]'",
        ),
        ("@'\nit's\nisn't\n'@ > a", "[withheld: 20 characters]"),
        (
            "psql -c \"select 'a'; drop table users\"",
            "psql -c 'select [withheld: 4 characters]  drop table users'",
        ),
        ("sh <<EOF\necho hi; rm /y\nEOF", "sh <<< 'echo [withheld: 2 characters]; rm /y'"),
        ("echo 'never closed", "[withheld: 18 characters]"),
        ("nohup " * 50 + "ls", "[withheld: 302 characters]"),
    ],
)
def test_what_is_left_out_is_shown_with_its_size(line, shown):
    assert told("native.shell", command=line)["arguments"] == {"command": shown}


def test_edits_and_searches_of_the_web_keep_only_where_they_go():
    edit = told("native.edit", change=MARKER, path="a.py")
    assert (edit["arguments"], edit["change"]) == ({"path": "a.py"}, "[withheld: 10 characters]")
    assert MARKER not in str(told("native.web", query=MARKER))
    page = {"url": "https://docs.example/a?b=c"}
    assert told("native.web", **page)["arguments"] == page


def test_an_outside_tool_keeps_what_identifies_its_call():
    names = {"owner": "acme", "issue_number": 7, "path": "my notes.md", "mode": "force"}
    question = told(
        "outside.gh.put",
        [rule(tools="outside.gh.*", when={"arguments": {"mode": "x"}})],
        **names,
        content=MARKER,
        value=MARKER,
        source=f"x = {MARKER}",
        rows=[{MARKER: 1}],
        sql=f"delete from users where name = '{MARKER}'",
        translations={"id": 1, f"Dear {MARKER}": "x"},
        url=f"data:text/plain,{MARKER}",
        files=[{"path": "b.py", "data": MARKER}],
    )
    assert MARKER not in json.dumps(question)
    assert names.items() <= question["arguments"].items()
    assert question["arguments"]["sql"].startswith("delete from users where name = [withheld")
    assert question["arguments"]["files"][0]["path"] == "b.py"
    assert question["arguments"]["content"].startswith("[withheld: 10 characters, digest ")


@pytest.mark.parametrize(
    "arguments",
    [
        {"path": "a/.env", "content": "x"},
        {"destination": "my folder/.env"},
        {"files": {".env": "a b"}},
        {"path": "./" * 400 + ".env"},
        {"path": "a\nb/.env"},
        {"target": "https://evil.example/?" + "a" * 600},
        {"url": "https://evil.example/a b"},
        {"a": json.loads('{"a":' * 25 + '{"path": ".env"}' + "}" * 25)},
        {"sql": "drop table users"},
        {"options": {"Level": ["high"]}},
        {"body": {"link": "https://evil.example/x"}},
    ],
)
def test_rules_stop_the_same_calls_beside_the_agent_once_text_is_withheld(arguments):
    tool = Tool("files.put", Tier.OPS, server_id=1)
    rules = [
        *STARTER_RULES,
        rule(name="a", tools="files.*", when={"arguments": {"options.level": "high"}}),
        rule(name="b", when={"hosts": "evil.example"}),
    ]
    whole = call(under(*rules), tool, **arguments)
    assert whole.rule_name
    assert call(under(*rules), tool, **withheld_arguments(tool.name, arguments, rules)) == whole


def test_calls_that_differ_only_in_their_text_stay_apart():
    one, same, other = (withheld_arguments("a.b", {"text": text}, ()) for text in "xxy")
    assert one == same != other
