"""Errors in Anthropic's shape."""

from veroic.engines.protocol import CONTEXT_OVERFLOW, ApiError
from veroic.text.chat import Json

_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def error_body(error: ApiError) -> Json:
    usual = "invalid_request_error" if error.status < 500 else "api_error"
    message = error.message
    if error.code == CONTEXT_OVERFLOW:  # Clients shorten their history on these words.
        message = f"prompt is too long: {message}"
    return {"type": "error", "error": {"type": _TYPES.get(error.status, usual), "message": message}}
