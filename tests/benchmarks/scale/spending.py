"""A year of spend by the same people, on the same projects, however many runs it takes."""

from datetime import timedelta
from decimal import Decimal
from random import Random

from django.db import transaction
from django.utils import timezone

from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.workspaces import project_create
from governor.runs.models import Run, Spend
from governor.runs.usage.totals import recount_totals, utc_day
from governor.spend.caps.services import cap_create
from tests.benchmarks.scale.rows import insert
from tests.support.cast import make_profile

RUNS, PEOPLE, TEAMS, PROJECTS, PROFILES = 100_000, 200, 20, 30, 20
MODELS = ["claude-sonnet-5-5", "claude-haiku-4-5", "claude-opus-4-5", "gpt-5"]
YEAR, CAP = timedelta(days=365), Decimal(500_000)
USAGE = {"input_tokens": 300_000, "output_tokens": 6_000, "cost_basis": "reported", "cost_usd": 1}


class Spending:
    """Each person has a team and three projects. The member of `subjects` has a run in twenty."""

    def __init__(self, subjects, scale):
        self.subjects, self.count, self.random = subjects, RUNS * scale, Random(0)

    @transaction.atomic
    def write(self):
        owner, workspace = self.subjects.owner, self.subjects.owner.workspace
        users = [User(email=f"person{number}@example.com") for number in range(PEOPLE - 1)]
        people = [
            member_add(u, workspace, Role.MEMBER).user for u in User.objects.bulk_create(users)
        ]
        people.append(self.subjects.holder.user)
        teams = [workspace.teams.create(name=f"Team {number}") for number in range(TEAMS)]
        for number, person in enumerate(people):
            teams[number % TEAMS].places.create(user=person, by_hand=True)
        projects = [project_create(owner, name=f"project{number}") for number in range(PROJECTS)]
        profiles = [make_profile(owner, f"Profile {number}") for number in range(PROFILES)]

        cap_create(owner, scope="person", name=people[-1].email, monthly_usd=CAP)

        prototype = Run.objects.get(pk=self.subjects["run_id"])
        ended = {"status": "succeeded", "token_digest": None, "plan": {}}
        vars(prototype).update(USAGE | ended)
        chosen = {person.pk: self.random.sample(projects, 3) for person in people}
        write_ledger(workspace, insert(prototype, self._runs(chosen, profiles)))

    def _runs(self, projects, profiles):
        now, people, pick = timezone.now(), list(projects), self.random.choice
        for number in range(self.count):
            person = pick(people) if number % 20 else people[-1]
            project = pick(projects[person])
            yield {
                "person_id": person,
                "project_id": project.pk,
                "project_name": project.name,
                "profile_id": pick(profiles).pk,
                "created_at": now - YEAR * (1 - number / self.count),
            }


def write_ledger(workspace, runs):
    """What `record_spend` would store for runs that each reported `USAGE`."""
    teams = {}
    for pk, name, person in workspace.teams.values_list("pk", "name", "members"):
        teams.setdefault(person, {})[str(pk)] = name
    projects = dict(workspace.projects.values_list("pk", "name"))
    profiles = dict(workspace.profiles.values_list("pk", "slug"))
    rows = list(runs.values_list("pk", "person", "project", "profile", "created_at"))
    entries = (
        {
            "run_id": pk,
            "day": utc_day(moment).isoformat(),
            "model": MODELS[pk % len(MODELS)],
            "person_id": person,
            "project_id": project,
            "project_name": projects[project],
            "profile_id": profile,
            "profile_name": profiles[profile],
            "teams": teams.get(person, {}),
        }
        for pk, person, project, profile, moment in rows
    )
    tokens = {name: USAGE[name] for name in ("input_tokens", "output_tokens")}
    cost = USAGE["cost_usd"] * 10**6
    insert(Spend(workspace=workspace, runs=1, reported_micros=cost, **tokens), entries)
    recount_totals(workspace.pk)
