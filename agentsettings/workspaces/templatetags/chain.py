from django import template

from agentsettings.workspaces.chain.verifying import standing_of

register = template.Library()
register.simple_tag(standing_of)
