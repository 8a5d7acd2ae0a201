from django.contrib.admin import AdminSite


class SupportSite(AdminSite):
    """Not Django's shared site, on which any installed app may register its own pages."""

    site_header = site_title = "Agent Settings support"
