from profiles.models import Profile, SearchText


def index_for_search(profile: Profile) -> None:
    SearchText(profile=profile, workspace=profile.workspace, text=search_text_of(profile)).save()


def search_text_of(profile: Profile) -> str:
    """Folded here because SQLite ignores case in ASCII only."""
    agent = profile.get_default_agent_display()
    searched = [profile.name, profile.slug, profile.description, agent, *profile.tags]
    return "\n".join(searched).casefold()
