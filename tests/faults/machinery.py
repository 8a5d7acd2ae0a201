"""What the tests break: a PostgreSQL cluster and a disk, each of their own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.server import eventually

IS_ROOT = os.geteuid() == 0
# Debian keeps the server's programs off the PATH.
PATH = os.pathsep.join([*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]])
WAITING_FOR_A_LOCK = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"


class Cluster:
    """With PostgreSQL's default settings, and no address but a socket in its folder."""

    def __init__(self, folder, disk=None):
        self.folder, self.data = folder, (disk.path if disk else folder) / "data"
        self.prefix = [
            *(disk.enter if disk else []),
            *["runuser", "-u", "postgres", "--"] * IS_ROOT,
        ]
        self.variables = {
            "DATABASE_URL": f"postgres://postgres@/{folder}/postgres",
            "AGENTSETTINGS_SECRET_KEY": "a key for tests only",
            "AGENTSETTINGS_ENCRYPTION_KEY": "another key for tests only",
        }

    def control(self, *arguments, check=True):
        program = shutil.which("pg_ctl", path=PATH)
        assert program, "Install PostgreSQL."
        command = [*self.prefix, program, "--silent", "--timeout=180", "-D", self.data, *arguments]
        subprocess.run(command, cwd="/", check=check)

    def start(self):
        options = f"-k {self.folder} -c listen_addresses="
        self.control("start", "--log", self.folder / "log", "-o", options)

    def stop(self, mode="fast"):
        self.control("stop", "--mode", mode)

    def connect(self):
        return psycopg.connect(host=str(self.folder), user="postgres", autocommit=True)

    def value(self, query):
        with self.connect() as connection:
            return connection.execute(query).fetchone()[0]

    @contextmanager
    def lining_up(self, rivals, table="workspaces_workspace"):
        """Holds the rows until so many wait for them, so that a race is sure to happen."""
        with self.connect() as connection, connection.transaction():
            connection.execute(f"SELECT 1 FROM {table} FOR UPDATE")
            yield
            eventually(lambda: self.value(WAITING_FOR_A_LOCK) >= rivals, seconds=120, pause=0.2)


@contextmanager
def postgres(disk=None):
    with tempfile.TemporaryDirectory() as folder:
        if IS_ROOT:
            shutil.chown(folder, "postgres")
        cluster = Cluster(Path(folder), disk)
        options = "--username=postgres --auth=trust --encoding=UTF8 --locale=C.UTF-8 --no-sync"
        cluster.control("init", "-o", options)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.control("stop", "--mode", "immediate", check=False)


class Disk:
    """Mounted at `path`, for commands that begin with `enter`. We reach it at `from_outside`."""

    def __init__(self, path, holder):
        self.path, self.from_outside = path, Path(f"/proc/{holder}/root{path}")
        as_user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", f"--target={holder}", "--mount", *as_user]

    @contextmanager
    def full(self):
        ballast = self.from_outside / "ballast"
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(2**20))
        assert shutil.disk_usage(self.from_outside).free == 0
        try:
            yield
        finally:
            ballast.unlink()


@contextmanager
def small_disk():
    """A tmpfs in a mount namespace that lasts as long as our pipe to its holder."""
    as_user = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]
    script = 'mount -t tmpfs -o size=128m small "$0" && echo mounted && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with tempfile.TemporaryDirectory() as path:
        command = ["unshare", "--mount", *as_user, "sh", "-c", script, path]
        with subprocess.Popen(command, **pipes) as holder:
            if not holder.stdout.readline():
                pytest.skip("This system allows no mount namespace.")
            yield Disk(Path(path), holder.pid)
