"""Calls a running Veroic, for the commands and the jobs."""

import os
import urllib.error
import urllib.parse
import urllib.request
from http.client import HTTPException
from typing import TYPE_CHECKING, Any

import msgspec

from veroic.environment import ADMIN_KEY_VARIABLE, DEFAULT_URL, KEY_VARIABLE, base_url
from veroic.errors import VeroicError
from veroic.text.chat import Json

if TYPE_CHECKING:
    from veroic.control.bundle import Bundle


class BundleFiles(msgspec.Struct, forbid_unknown_fields=True):
    files: dict[str, bytes]


class Client:
    """Keys come from the environment, so that they stay out of process lists and job records."""

    def __init__(self, url: str = DEFAULT_URL) -> None:
        self._url = base_url(url)

    def is_healthy(self) -> bool:
        try:
            self._call("/health", None)
        except VeroicError:
            return False
        return True

    def ask(self, request: Json) -> Json:
        key = os.environ.get(KEY_VARIABLE) or os.environ.get(ADMIN_KEY_VARIABLE)
        return self._call("/v1/chat/completions", key, request)

    def status(self) -> Json:
        return self._look("/v1/status")

    def explain(self, id: str) -> list[Json]:
        return list(self._look(f"/v1/decisions?id={urllib.parse.quote(id, safe='')}")["data"])

    def set(
        self,
        *,
        budget: float | None = None,
        route: str | None = None,
        spend: float | None = None,
        limit: str | None = None,
    ) -> Json:
        changes = {"budget": budget, "route": route, "spend": spend, "limit": limit}
        return self._admin("set", {key: each for key, each in changes.items() if each is not None})

    def promote(self, bundle: "Bundle") -> Json:
        return self._admin("promote", BundleFiles(bundle.to_files()))

    def rollback(self) -> Json:
        return self._admin("rollback", {})

    def live_bundle(self) -> "Bundle":
        from veroic.control.bundle import Bundle

        return Bundle.from_files(msgspec.convert(self._admin("bundle"), BundleFiles).files)

    def _look(self, path: str) -> Json:
        return self._call(path, os.environ.get(ADMIN_KEY_VARIABLE) or os.environ.get(KEY_VARIABLE))

    def _admin(self, name: str, body: object = None) -> Json:
        if not (key := os.environ.get(ADMIN_KEY_VARIABLE)):
            raise VeroicError(f"set {ADMIN_KEY_VARIABLE} to the key that Veroic was started with")
        return self._call(f"/v1/admin/{name}", key, body)

    def _call(self, path: str, key: str | None, body: object = None) -> Json:
        data = None if body is None else msgspec.json.encode(body)
        try:
            request = urllib.request.Request(self._url + path, data)
            request.add_header("Content-Type", "application/json")
            if key:
                request.add_unredirected_header("Authorization", f"Bearer {key.strip()}")
            # A gateway is addressed directly: a proxy from the environment would see the key.
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(request, timeout=600) as response:
                return msgspec.json.decode(response.read(), type=dict[str, Any])
        except urllib.error.HTTPError as error:
            raise VeroicError(f"{_message(error.read())} (HTTP {error.code})") from None
        except (OSError, ValueError, HTTPException) as error:
            cause = getattr(error, "reason", type(error).__name__)
            raise VeroicError(
                f"no Veroic answers at {self._url} ({cause}): start `veroic serve`, or give --url"
            ) from None


def _message(body: bytes) -> str:
    try:
        return str(msgspec.json.decode(body)["error"]["message"])
    except (ValueError, TypeError, KeyError):
        return "the server is not a Veroic, or is still starting"
