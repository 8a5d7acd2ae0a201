from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "governor.runs"

    def ready(self) -> None:
        from agentsettings import sweep
        from agentsettings.backup import aftermath
        from agentsettings.workspaces.services import holdings, projects, tokens, workspaces
        from governor.runs import ending, selectors, skill_proposals
        from governor.runs.checks import post_flight
        from governor.runs.holdings import cancel_runs_of_token, runs_held
        from profiles.services import lifecycle

        lifecycle.deletion_blockers.append(selectors.runs_pinning_profile)
        projects.deletion_blockers.append(selectors.runs_pinning_project)
        workspaces.deletion_blockers.append(selectors.runs_under_way)
        holdings.finders.append(runs_held)
        tokens.on_revoked.append(cancel_runs_of_token)
        ending.on_ended.append(post_flight.summarise_gates)
        ending.on_ended.append(skill_proposals.propose_skill)
        sweep.jobs.append(ending.close_lapsed_runs)
        aftermath.on_restored.append(ending.cancel_runs_in_flight)
