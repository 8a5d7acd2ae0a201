from agentsettings.workspaces.audit import Action


class LearningAction(Action):
    RATED = "run.rated", "rated"
    FREEZE_LIFTED = "governor.freeze_lifted", "lifted the freeze on"
