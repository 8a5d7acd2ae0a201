from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsettings.common.autonomy import Level
from profiles.policy.machine import Machine
from profiles.policy.rules.sieve import Sieve
from tests.profiles.policy import strategies
from tests.profiles.policy.judging import GET, PUT, call, rule, shell, under


def stops_and_excuses(condition, tool, **arguments):
    """The effect of denying `when` it holds, and whether it excuses the call as `unless`."""
    when, unless = (
        call(under(rule(**{k: condition})), tool, **arguments) for k in ("when", "unless")
    )
    return when.effect, unless.effect == "allow"


BOTH, NEITHER = ("deny", True), ("allow", False)
ONLY_STOPS, ASKS = ("deny", False), ("ask", False)


@pytest.mark.parametrize(
    ("pattern", "command", "outcome"),
    [
        ("git push --force", "git push --force", BOTH),
        ("git push --force", "git -C api push origin x -f", BOTH),
        ("git push -f", "git push --force origin x", BOTH),
        ("git push --force", "git push origin x", NEITHER),
        ("git push --force", "echo git push --force", NEITHER),
        ("git push --force", "git push $FLAGS", ASKS),
        ("git push --force", "git $WHAT", ASKS),
        ("git push --force", 'git commit -m "$(cat)"', NEITHER),
        ("git push --force", "git add $FILES", NEITHER),
        ("git push", "git stash push", NEITHER),
        ("git push", "env A=1 /usr/bin/git push origin x", BOTH),
        ("git push", "git status && git push", ONLY_STOPS),
        ("git push * main", "git push origin HEAD:main", BOTH),
        ("git push * main", "git push origin x main", ONLY_STOPS),
        ("git push * main", "git push origin main-menu", NEITHER),
        ("rm -rf", "rm -f -r build", BOTH),
        ("npm run deploy*", "npm run deploy:prod", BOTH),
        ("npm run deploy*", 'npm run "$SCRIPT"', ASKS),
        ("npm run deploy*", 'npm run "test:$KIND"', NEITHER),
        ("acmectl deploy", "acmectl --env prod deploy", ONLY_STOPS),
        ("acmectl", "ACMECTL", ONLY_STOPS),
        ("sudo", "ls | sudo tee x", ONLY_STOPS),
        ("pytest", "cd api && timeout 9 pytest $ARGS", BOTH),
        ("uv run pytest", "uv run pytest -q", BOTH),
        ("python -m pytest", "python -m pytest -q", BOTH),
        ("python api/manage.py test", "python api/manage.py test", BOTH),
        ("git log", "./git log", ONLY_STOPS),
        ("git log", "GIT_PAGER=./x git log", ONLY_STOPS),
        ("./gradlew test", "./gradlew test", BOTH),
        ("./gradlew test", "/tmp/gradlew test", ONLY_STOPS),
        ("docker exec box rm", "rm a", NEITHER),
    ],
)
def test_commands(pattern, command, outcome):
    assert stops_and_excuses({"commands": pattern}, "native.shell", command=command) == outcome


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("pytest -q | tail -5", "allow"),
        ("pytest > /dev/null", "allow"),
        ("pytest > reports/last.txt", "allow"),
        ("mkdir build/js", "allow"),
        ("pytest && rm -rf x", "ask"),
        ("pytest $(make list)", "ask"),
        ("sudo pytest", "ask"),
        ("pytest > src/app.py", "ask"),
        ("mkdir build/js src/js", "ask"),
        ("> src/app.py", "ask"),
        ("git status", "allow"),
        ("git status; git push origin x", "ask"),
        ("git $WHAT", "ask"),
    ],
)
def test_allowing_one_part_of_a_command_line_excuses_no_other(command, effect):
    access = under(
        rule("allow", "native.shell", when={"commands": ["pytest", "tail"]}),
        rule("allow", "native.shell", when={"commands": "git"}, unless={"commands": "git push"}),
        rule("allow", "native.shell", when={"commands": "mkdir", "paths": "/build/"}),
        rule("allow", "native.edit", when={"paths": "/reports/"}),
        autonomy=Level.SUPERVISED,
    )
    assert shell(access, command).effect == effect


@pytest.mark.parametrize(
    ("command", "stopped_by"),
    [
        ("cat a.pem", "reads"),
        ("cat public/a.pem README.md", ""),
        ("cat public/a.pem b.pem", "reads"),
        ("echo x > a.pem", ""),
        ("echo x > vendor/a", "writes"),
        ("cat vendor/a", ""),
        ("curl https://docs.acme.example", ""),
        ("curl https://docs.acme.example https://paste.example", "hosts"),
        ("curl $URL", "hosts"),
        ("ls", ""),
    ],
)
def test_what_a_command_reads_writes_and_fetches_faces_those_tools_rules(command, stopped_by):
    access = under(
        rule("deny", "native.read", "reads", when={"paths": "*.pem"}, unless={"paths": "/public/"}),
        rule("deny", "native.edit", "writes", when={"paths": "/vendor/"}),
        rule("deny", "native.web", "hosts", unless={"hosts": "*.acme.example"}),
        native_tools=("shell",),
    )
    verdict = shell(access, command)
    assert (verdict.effect, verdict.rule_name) == ("deny" if stopped_by else "allow", stopped_by)


def test_a_command_with_no_host_breaks_a_list_of_hosts_only_if_the_rule_names_it():
    listed = {"unless": {"hosts": "acme.example"}}
    assert shell(under(rule(tools="native.shell", **listed)), "ls").effect == "allow"
    assert shell(under(rule(when={"commands": "ls"}, **listed)), "ls").effect == "deny"


@pytest.mark.parametrize(
    ("patterns", "path", "outcome"),
    [
        ("*.pem", "deep/down/a.pem", BOTH),
        ("*.pem", "/srv/a.pem", BOTH),
        ("*.pem", "A.PEM", ONLY_STOPS),
        ("*.pem", "line\nbreak/a.pem", BOTH),
        ("*.pem", "a.pem.txt", NEITHER),
        ("*.pem !ca.pem", "certs/ca.pem", NEITHER),
        ("*.pem !ca.pem", "certs/CA.pem", ONLY_STOPS),
        ("*.pem !ca.pem /own/*", "own/ca.pem", BOTH),
        ("*.pem !public/", "public/a.pem", ONLY_STOPS),
        ("/build/", "build/js/a.js", BOTH),
        ("/build/", "src/build/a.js", NEITHER),
        ("/build/", "build/../src/a.js", NEITHER),
        ("/build/", "build/*", ONLY_STOPS),
        ("config/keys.yml", "./config/keys.yml", BOTH),
        ("config/keys.yml", "api/config/keys.yml", NEITHER),
        ("**/config/keys.yml", "api/config/keys.yml", BOTH),
        ("/**", "a.py", BOTH),
        ("/**", ".", BOTH),
        ("/**", "../project-two/a.py", NEITHER),
        ("dev/", "a.py", NEITHER),
        ("src/", "/usr/src/a.c", ONLY_STOPS),
        ("~/.ssh/", "../.ssh/id", BOTH),
        ("~/.ssh/", "~/.ssh", ONLY_STOPS),
        ("~/.ssh/", ".ssh/id", NEITHER),
        ("~/.ssh/ !*.pub", "~/.ssh/id.pub", NEITHER),
        ("//etc/shadow", "/etc//shadow", BOTH),
        ("//etc/shadow", "etc/shadow", NEITHER),
        ("/etc/shadow", "/etc/shadow", ONLY_STOPS),
        # Whole folders
        ("~/.aws/credentials", "~/.aws/", ONLY_STOPS),
        ("~/.aws/credentials", "~/.aws/*", ONLY_STOPS),
        ("~/.aws/credentials", "/home/", ONLY_STOPS),
        ("~/.aws/credentials", "~/.cache/", NEITHER),
        ("~/.aws/credentials", "~/*", NEITHER),
        ("/certs/*.key", "certs/", ASKS),
        ("/certs/*.key", ".", NEITHER),
        ("/src/ !/src/own/", "src/", ONLY_STOPS),
        # No disk has these.
        ("*.pem", "a/" * 200 + "a.pem", ASKS),
        ("*.pem", "a.pem\0.txt", ASKS),
        ("*.pem", "x" * 5000, NEITHER),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_paths(patterns, path, outcome):
    assert stops_and_excuses({"paths": patterns.split()}, "native.read", path=path) == outcome


@dataclass(frozen=True)
class Linked(Machine):
    def real_path(self, path):
        return path.replace(f"{self.checkout}/docs/up", f"{self.home}/.ssh/keys")


@pytest.mark.parametrize("path", ["docs/up/id", "docs/up/../id"])
def test_a_link_is_judged_where_it_leads(path):
    for condition in ({"when": {"paths": "~/.ssh/"}}, {"unless": {"paths": "/docs/"}}):
        assert call(under(rule(**condition)), "native.read", Linked(), path=path).effect == "deny"


@dataclass(frozen=True)
class LinkedHome(Machine):
    def real_path(self, path):
        return path.replace("/home/dev", "/data/dev")


def test_a_home_folder_that_is_a_link_is_known_by_both_names():
    machine = LinkedHome("/data/dev/project", "/data/dev/project")
    keys, confined = under(rule(when={"paths": "~/.ssh/"})), under(rule(unless={"paths": "/**"}))
    assert call(keys, "native.read", machine, path="../.ssh/config").effect == "deny"
    assert call(confined, "native.read", machine, path="a.py").effect == "allow"


def test_paths_on_windows():
    machine = Machine("C:/Users/dev/app", "C:/Users/dev/app", "C:/Users/dev")
    access = under(rule(when={"paths": ["~/.ssh/", "D:/Keys/"]}))
    paths = [r"c:\users\DEV\.ssh\id", r"..\.ssh\id", r"d:\keys\a", r"src\a.py"]
    effects = [call(access, "native.read", machine, path=path).effect for path in paths]
    assert effects == ["deny", "deny", "deny", "allow"]


@pytest.mark.parametrize("tool", [GET, "outside.files.read"])
@pytest.mark.parametrize(
    ("arguments", "effect"),
    [
        ({"path": "api/.env"}, "deny"),
        ({"filePath": "api\\..\\.env"}, "deny"),
        ({"paths": ["a", "~/.ssh"]}, "deny"),
        ({"files": [{"file_name": ".env", "content": "x"}]}, "deny"),
        ({"files": {".env": {"content": "x"}}}, "deny"),
        ({"source": "a", "destination": "/home/dev/.ssh/config"}, "deny"),
        ({"uri": "file:///home/dev/%2Essh/id"}, "deny"),
        ({"anything": "/srv/app/.env"}, "deny"),
        ({"title": ".env", "body": "/srv/app/.env", "query": "~/.ssh"}, "allow"),
        ({"remark": "/srv/app holds a .env", "label": ".env"}, "allow"),
        ({"source": "import os\nopen('a/.env"}, "allow"),
        ({"path": 7, "file": None}, "allow"),
        ({"path": "/"}, "allow"),
        ({"paths": [*map(str, range(5001))]}, "allow"),
        ({"paths": [*map(str, range(5001)), ".env"]}, "ask"),
    ],
)
def test_the_paths_among_an_mcp_tools_arguments(tool, arguments, effect):
    assert (
        call(under(rule(when={"paths": [".env", "~/.ssh/"]})), tool, **arguments).effect == effect
    )


@pytest.mark.parametrize("tool", [GET, "outside.files.read"])
@pytest.mark.parametrize(
    ("arguments", "effect"),
    [
        ({"path": "docs/a.md"}, "allow"),
        ({"path": "docs/../a.md"}, "deny"),
        ({"path": "/srv/docs/a.md"}, "deny"),
        ({"paths": ["docs/a.md", "b.md"]}, "deny"),
        ({"paths": ["docs/a.md", 7]}, "deny"),
        ({}, "deny"),
    ],
)
def test_every_path_of_an_mcp_call_must_be_excused(tool, arguments, effect):
    assert call(under(rule(unless={"paths": "/docs/"})), tool, **arguments).effect == effect


@pytest.mark.parametrize("tool", [GET, "native.web", "outside.web.fetch"])
@pytest.mark.parametrize(
    ("url", "outcome"),
    [
        ("https://docs.acme.example/a", BOTH),
        ("HTTPS://me:x@A.B.Acme.Example.:8443", BOTH),
        ("docs.acme.example/a", BOTH),
        ("https://docs.ａcme.example", BOTH),
        ("http://0xC0.0.513/", BOTH),
        ("http://[::ffff:192.0.2.1]/", BOTH),
        ("https://acme.example", NEITHER),
        ("https://docs.acme.example.rival.example", NEITHER),
        ("https://docs.acme.example@rival.example", NEITHER),
        ("https://rival.example/docs.acme.example", NEITHER),
        ("https://rival.example#.acme.example", NEITHER),
        ("https://rival.example\\@docs.acme.example", ASKS),
        ("https://rival.example%2f.acme.example", ASKS),
        ("https:docs.acme.example", ASKS),
        ("https://[", ASKS),
        (None, NEITHER),
    ],
)
def test_hosts(tool, url, outcome):
    assert stops_and_excuses({"hosts": ["*.acme.example", "192.0.2.1"]}, tool, url=url) == outcome


def test_the_hosts_among_an_mcp_tools_arguments():
    access, url = under(rule(when={"hosts": "rival.example"})), "https://rival.example/a"
    assert call(access, GET, jobs=[{"startURLs": [url]}]).effect == "deny"
    assert call(access, GET, target=url).effect == "deny"
    assert call(access, GET, body=url, remark=f"See {url}").effect == "allow"


@pytest.mark.parametrize(
    ("name", "arguments", "outcome"),
    [
        ("owner", {"owner": "acme"}, BOTH),
        ("owner", {"owner": "acme-labs"}, BOTH),
        ("owner", {"owner": 7}, BOTH),
        ("owner", {"owner": True}, BOTH),
        ("owner", {"owner": "rival"}, NEITHER),
        ("owner", {"owner": "acme\nrival"}, NEITHER),
        ("owner", {}, NEITHER),
        ("owner", {"owner": None}, NEITHER),
        ("owner", {"owner": []}, NEITHER),
        ("owner", {"owner": " ACME"}, ONLY_STOPS),
        ("owner", {"owner": "acme-x/../rival"}, ONLY_STOPS),
        ("owner", {"owner": ["acme"]}, ONLY_STOPS),
        ("owner", {"Owner": "acme"}, ONLY_STOPS),
        ("owner", {"owner": "acme", "OWNER": "rival"}, ONLY_STOPS),
        ("owner", {"owner": {"login": "acme"}}, ASKS),
        ("repo.owner", {"repo": {"owner": "acme"}}, BOTH),
        ("repo.owner", {"repo.owner": "acme"}, BOTH),
        ("repo.owner", {"repo": "acme"}, NEITHER),
        ("repo.owner", {"repo": [{"owner": "acme"}]}, ONLY_STOPS),
        ("repos.1", {"repos": ["rival", "acme"]}, BOTH),
        ("repos.*.owner", {"repos": [{"owner": "acme"}, {"owner": 7}]}, BOTH),
        ("repos.*.owner", {"repos": [{"owner": "acme"}, {}]}, ONLY_STOPS),
        ("*", {"any": "acme"}, BOTH),
    ],
)
def test_arguments(name, arguments, outcome):
    condition = {"arguments": {name: ["acme", "acme-*", 7, True]}}
    assert stops_and_excuses(condition, GET, **arguments) == outcome


@pytest.mark.parametrize(
    ("arguments", "effect"),
    [
        ({"database": "prod-eu", "query": "SELECT 1"}, "allow"),
        ({"database": "prod-eu", "query": "DELETE FROM t"}, "deny"),
        ({"database": "prod-eu", "query": ["SELECT 1"]}, "deny"),
        ({"database": "prod-eu"}, "deny"),
        ({"database": "staging", "query": "DELETE FROM t"}, "allow"),
    ],
)
def test_read_only_sql(arguments, effect):
    reads = rule(when={"arguments": {"database": "prod*"}}, unless={"read_only_sql": "query"})
    assert call(under(reads), PUT, **arguments).effect == effect


def test_all_the_keys_of_a_condition_must_hold():
    condition = {"arguments": {"owner": "acme", "repo": "app"}, "paths": "*.md"}
    arguments = {"owner": "acme", "repo": "app", "path": "a.md"}
    assert stops_and_excuses(condition, GET, **arguments) == BOTH
    for name in arguments:
        assert stops_and_excuses(condition, GET, **arguments | {name: "other"}) == NEITHER


def test_arguments_of_any_depth_are_searched():
    arguments = {"path": ".env"}
    for _ in range(5000):
        arguments = {"inner": [arguments]}
    assert call(under(rule(when={"paths": ".env"})), GET, **arguments).effect == "deny"


@given(st.lists(strategies.RULES, max_size=4))
def test_the_sieve_changes_no_verdict(rules):
    sieved = strategies.verdicts(rules)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sieve, "candidates", lambda sieve, facts: iter(sieve._rules))
        assert strategies.verdicts(rules) == sieved
