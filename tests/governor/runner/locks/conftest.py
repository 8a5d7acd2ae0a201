import os

import pytest

from governor.runner.agents.base import Job
from tests.support.runners import make_repository


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def checkout(home):
    return make_repository(home / "project")


@pytest.fixture
def job(home, checkout):
    (scratch := home / "state/runs/1").mkdir(parents=True)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    plan = {"agent": "claude", "native_tools": ["shell"]}
    return Job(plan, "", False, checkout, scratch, {}, environment)
