"""A year in a large workspace. Everything that piles up is in proportion to `scale`."""

from collections import namedtuple
from datetime import timedelta
from random import Random

from django.db import transaction
from django.utils import timezone

from agentsettings.workspaces.models import AuditEvent, Role
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.workspaces import project_create
from capabilities.models import McpServer
from governor.inbox.models import Decision
from governor.learning.models import Observation
from governor.runs.models import BacklogItem, OutputLine, Run
from governor.triggers.models import Delivery, Firing, StepRun, WorkflowRun
from profiles.models import SNAPSHOT, Profile, ProfileVersion, SearchText
from profiles.models.attachments import ProfilePermission
from profiles.services.records import search_text_of
from tests.benchmarks.scale.rows import insert
from tests.benchmarks.scale.spending import write_ledger
from tests.support.cast import make_user

PROFILES, RUNS, EVENTS = 1_000, 10_000, 100_000
DECISIONS, PENDING, BUSY_VERSIONS, BACKLOG = 2_000, 50, 100, 200
PEOPLE, PROJECTS, OUTPUT_LINES = 20, 10, 300
YEAR = timedelta(days=365)

TEAMS = ["billing", "search", "mobile", "platform", "data", "growth", "support", "security"]
JOBS = ["reviewer", "fixer", "triager", "tester", "writer", "migrator", "planner"]
GRANTS = [[], ["memory.*"], ["memory.search", "task.*"], ["wiki.*", "task.list"], ["wiki.search"]]
TOOLS = ["memory.search", "task.list", "wiki.search", "skill.read", "run.report"]
STATUSES = {"succeeded": 80, "failed": 14, "cancelled": 5, "blocked": 1}
SOURCES = {"local": 50, "api": 20, "schedule": 10, "automation": 10, "terminal": 9, "chat": 1}
OUTCOMES = {"allowed": 90, "unattended": 4, "denied": 3, "failed": 2, "held": 1}

PastRun = namedtuple("PastRun", "pk profile_id person_id email status source created_at")


class History:
    """Fills the workspace of `subjects`. Their profile, run, project and holder get the most."""

    def __init__(self, subjects, scale):
        self.subjects, self.scale, self.random = subjects, scale, Random(0)
        self.workspace, self.now = subjects.owner.workspace, timezone.now()
        self.busy_profile = Profile.objects.get(pk=subjects["profile_id"])
        self.busy_run = Run.objects.get(pk=subjects["run_id"])

    @transaction.atomic
    def write(self):
        self.people = [
            member_add(make_user(f"person{number}"), self.workspace, Role.MEMBER).user.pk
            for number in range(PEOPLE)
        ]
        self.projects = [
            project_create(self.subjects.owner, name=f"project{number}").pk
            for number in range(PROJECTS)
        ]
        McpServer.objects.get(name="wiki").tools.update(definition={"inputSchema": {}})
        McpServer.objects.create(workspace=self.workspace, name="idle", config={"command": "idle"})
        self.profiles = list(insert(self.busy_profile, self._profiles()))
        self._search_texts()
        self._versions()
        self._run_permissions()
        write_ledger(self.workspace, runs := insert(self.busy_run, self._runs()))
        runs = runs.values_list(
            "pk", "profile", "person", "person__email", "status", "source", "created_at"
        )
        self.runs = list(map(PastRun._make, runs))
        self._outcomes()
        self._occurrences()
        self._workflow_runs()
        insert(AuditEvent(workspace=self.workspace), self._events())
        insert(Decision(workspace=self.workspace, kind="tool_approval"), self._decisions())
        insert(
            BacklogItem(project=self.busy_run.project),
            ({"title": self._task()} for _ in range(BACKLOG * self.scale)),
        )
        insert(
            OutputLine(run=self.busy_run, kind="text"),
            ({"number": number, "text": self._task()} for number in range(OUTPUT_LINES)),
        )

    def _profiles(self):
        for number in range(PROFILES * self.scale):
            team, job = self.random.choice(TEAMS), self.random.choice(JOBS)
            yield {
                "name": f"{team.title()} {job} {number}",
                "slug": f"{team}-{job}-{number}",
                "description": f"The {team} team's {job}.",
                "tags": [team],
                "avatar_kind": "initial",
                "persona": f"You are a careful {job}. " * 20,
                "default_agent": self.random.choice(["claude", "codex", "gemini"]),
                "capability_allowlist": self.random.choice(GRANTS),
                "enabled": self.random.random() < 0.9,
                "runnable_by": "chosen" if number % 10 == 0 else "everyone",
                "allow_as_subagent": number % 20 == 0,
                "version": self.random.randint(1, 5),
            }

    def _search_texts(self):
        SearchText.objects.bulk_create(
            SearchText(profile=profile, workspace=self.workspace, text=search_text_of(profile))
            for profile in self.workspace.profiles.filter(pk__gte=self.profiles[0])
        )

    def _versions(self):
        profiles = self.workspace.profiles
        profiles.filter(pk=self.busy_profile.pk).update(version=BUSY_VERSIONS * self.scale)
        latest = list(profiles.filter(versions=None).values_list("pk", "version"))
        numbers = [(pk, number + 1) for pk, version in latest for number in range(version)]
        numbers += [(self.busy_profile.pk, n + 1) for n in range(1, BUSY_VERSIONS * self.scale)]
        snapshot = self.busy_profile.values(SNAPSHOT)
        insert(
            ProfileVersion(snapshot=snapshot, changed=["persona"], author="owner@example.com"),
            ({"profile_id": pk, "number": number} for pk, number in numbers),
        )

    def _run_permissions(self):
        permission = ProfilePermission.permission.get_queryset().get(codename="run_profile")
        insert(
            ProfilePermission(permission=permission),
            (
                {"content_object_id": pk, "user_id": person}
                for pk in self.profiles[::10]
                for person in self.random.sample([self.busy_run.person_id, *self.people], 3)
            ),
        )

    def _runs(self):
        names = dict(self.workspace.projects.values_list("pk", "name"))
        for moment in self._moments(RUNS):
            profile_id = self._often(self.busy_profile.pk, self.profiles)
            project_id = self._often(self.busy_run.project_id, self.projects)
            yield {
                "profile_id": profile_id,
                "project_id": project_id,
                "project_name": names[project_id],
                "repository": f"github.com/acme/{names[project_id].replace('default', 'app')}",
                "person_id": self._often(self.busy_run.person_id, self.people),
                "status": self._weighted(STATUSES),
                "source": self._weighted(SOURCES),
                "prompt": self._task(),
                "answer": "Done. " * 30,
                "token_digest": None,
                "created_at": moment,
                "ended_at": moment + timedelta(minutes=5),
            }

    def _outcomes(self):
        insert(
            Observation(agent="claude", model="claude-sonnet-5-5", version=1),
            (
                {
                    "run_id": run.pk,
                    "profile_id": run.profile_id,
                    "success": run.status == "succeeded",
                    "cost": self.random.lognormvariate(0, 0.5),
                    "created_at": run.created_at,
                }
                for run in self.runs
                if run.status in {"succeeded", "failed"}
            ),
        )

    def _occurrences(self):
        def of(source):
            return (run for run in self.runs if run.source == source)

        insert(
            Firing(schedule=self.workspace.schedules.get(), result="started"),
            ({"run_id": run.pk, "at": run.created_at} for run in of("schedule")),
        )
        insert(
            Delivery(automation=self.workspace.automations.get(), result="started"),
            (
                {"run_id": run.pk, "at": run.created_at, "sender_id": run.pk, "digest": run.pk}
                for run in of("automation")
            ),
        )

    def _workflow_runs(self):
        firsts = [run for run in self.runs if run.source == "terminal"]
        ended = {
            "workspace": self.workspace,
            "name": self.subjects["workflow"],
            "ended_at": self.now,
        }
        WorkflowRun.objects.bulk_create(
            WorkflowRun(first_run_id=run.pk, person_id=run.person_id, status=run.status, **ended)
            for run in firsts
        )
        insert(StepRun(number=1), ({"workflow_run_id": run.pk, "run_id": run.pk} for run in firsts))

    def _events(self):
        """One in fifty changes a profile, and one in a hundred is a call of the busy run."""
        change = {"before": {"max_turns": 10}, "after": {"max_turns": 20}}
        for number, moment in enumerate(self._moments(EVENTS)):
            run = self.runs[number * RUNS // EVENTS]
            event = {"created_at": moment, "actor": run.email, "profile_id": run.profile_id}
            if number % 50 == 1:
                yield event | {"action": "profile.updated", "target": "profile", "detail": change}
                continue
            tool, outcome = self.random.choice(TOOLS), self._weighted(OUTCOMES)
            yield event | {
                "action": "tool.held" if outcome == "held" else "tool.called",
                "target": tool,
                "detail": {"arguments": {"query": self.random.choice(TEAMS)}},
                "run_id": run.pk if number % 100 else self.busy_run.pk,
                "profile_version": 1,
                "rule": f"Granted by {tool}",
                "outcome": outcome,
            }

    def _decisions(self):
        for number in range(total := DECISIONS * self.scale):
            run = self.runs[number * RUNS // DECISIONS]
            decision = {
                "title": f"Run {run.pk} asks to call wiki.search",
                "payload": {"tier": "ops", "tool": "wiki.search", "arguments": {}},
                "run_id": run.pk,
                "profile_id": run.profile_id,
                "person_id": run.person_id,
                "created_at": run.created_at,
            }
            if number < total - PENDING * self.scale:
                status = self._weighted({"approved": 80, "rejected": 15, "expired": 5})
                decision |= {"status": status, "decided_at": run.created_at}
            yield decision

    def _moments(self, count):
        total = count * self.scale
        return (self.now - YEAR * (1 - number / total) for number in range(total))

    def _often(self, busy, others):
        return busy if self.random.random() < 0.25 else self.random.choice(others)

    def _weighted(self, weights):
        return self.random.choices(list(weights), weights.values())[0]

    def _task(self):
        return f"Fix the failing {self.random.choice(TEAMS)} test {self.random.randrange(1000)}"
