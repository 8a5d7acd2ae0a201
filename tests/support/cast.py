from agentsettings.workspaces.services.accounts import user_create
from governor.runs.lifecycle.launching import run_launch
from governor.runs.planning.plans import Task
from profiles.services.editing import profile_create

PASSWORD = "correct horse battery"


def make_user(name):
    return user_create(email=f"{name}@example.com", password=PASSWORD, verified=True)


def make_profile(actor, name="Helper", **values):
    return profile_create(actor, {"name": name, **values})


def launch(actor, profile=None, *, project="default", task=None, **options):
    slug = profile and profile.slug
    return run_launch(actor, project=project, profile=slug, task=task or Task(), **options)
