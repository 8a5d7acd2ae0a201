from django import template

from profiles.overlays.active import active_of

register = template.Library()
register.simple_tag(active_of)
