"""The real `agentsettings runner`, whose PATH has no agent but the stand-in."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.faults.clients import PATIENCE, WRITES, runner_token
from tests.support.commands import COMMAND, environment
from tests.support.server import eventually


@contextmanager
def runner(node, home, *, isolated=False):
    (programs := home / "bin").mkdir(parents=True)
    for name in ["git", "sleep", "true", *["bwrap"] * isolated]:
        if path := shutil.which(name):
            (programs / name).symlink_to(path)
    source = Path(__file__).with_name("agent.py").read_text()
    (programs / "claude").write_text(f"#!{Path(sys.executable).resolve()}\n{source}")
    (programs / "claude").chmod(0o755)
    variables = environment(
        PATH=str(programs),
        HOME=str(home),
        AGENTSETTINGS_URL=node.url,
        AGENTSETTINGS_TOKEN=runner_token(node),
    )
    command = [*COMMAND, "runner", "--unisolated"]
    with subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def queue(node, prompt, attempts=1):
    retries = {"attempts": attempts}
    profile = node.post("/profiles", name=prompt, retry_policy=retries, **WRITES)["slug"]
    return node.post("/runs", project="default", profile=profile, prompt=prompt, queue=True)["id"]


def ended(node, run_id):
    def once_ended():
        run = node.api.get(f"/runs/{run_id}").raise_for_status().json()
        return run["ended_at"] and run

    return eventually(once_ended, seconds=2 * PATIENCE, pause=0.5)


def descendants(pid):
    listing = subprocess.check_output(["ps", "-e", "-o", "pid=,ppid="], text=True)
    parents = dict(map(int, line.split()) for line in listing.splitlines())
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family[1:]
