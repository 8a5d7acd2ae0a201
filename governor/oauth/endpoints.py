"""What a client asks by itself: discovery, registration, tokens and revocation."""

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from agentsettings.web.rendering import server_url
from governor.oauth import clients

GRANT_TYPES = ["authorization_code", "refresh_token"]


@require_safe
def resource_metadata(request: HttpRequest) -> HttpResponse:
    issuer = server_url(request)
    return JsonResponse(
        {
            "resource": f"{issuer}/mcp",
            "resource_name": "Agent Settings",
            "authorization_servers": [issuer],
            "bearer_methods_supported": ["header"],
        }
    )


@require_safe
def server_metadata(request: HttpRequest) -> HttpResponse:
    issuer = server_url(request)
    return JsonResponse(
        {
            "issuer": issuer,
            "authorization_endpoint": issuer + reverse("oauth_authorize"),
            "token_endpoint": issuer + reverse("oauth_token"),
            "registration_endpoint": issuer + reverse("oauth_register"),
            "revocation_endpoint": issuer + reverse("oauth_revoke"),
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
            "revocation_endpoint_auth_methods_supported": ["none"],
            "authorization_response_iss_parameter_supported": True,
            "client_id_metadata_document_supported": settings.CLIENT_DOCUMENTS,
        }
    )


@csrf_exempt
@never_cache
@require_POST
def register(request: HttpRequest) -> HttpResponse:
    try:
        client = clients.register(request.body)
    except ValidationError as error:
        is_redirect = isinstance(error, clients.BadRedirect)
        code = "invalid_redirect_uri" if is_redirect else "invalid_client_metadata"
        return JsonResponse({"error": code, "error_description": error.messages[0]}, status=400)
    registration = {
        "client_id": client.client_id,
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }
    return JsonResponse(registration, status=201)


@csrf_exempt
@never_cache
@require_POST
def token(request: HttpRequest) -> HttpResponse:
    from governor.oauth import protocol  # It loads oauthlib, which an idle worker can do without.

    return protocol.answer_token_request(request.POST, server_url(request))


@csrf_exempt
@never_cache
@require_POST
def revoke(request: HttpRequest) -> HttpResponse:
    from governor.oauth import protocol

    return protocol.answer_revocation(request.POST)
