"""`GET /dashboard`: one page, which fetches `/v1/status` with the viewer's key."""

from fastapi import Response

from veroic.serving.api_errors import ApiError
from veroic.serving.gateway import Gateway


def dashboard_page(gateway: Gateway, authorization: bytes | None) -> Response:
    raise ApiError(404, "the dashboard is not built yet")
