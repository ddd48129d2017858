"""A Serve config file that holds Veroic, with the command line's options laid over it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from veroic.config import GatewaySettings
from veroic.errors import VeroicError
from veroic.presets import DEPLOYMENTS
from veroic.settings import describe_faults, find_file, read_yaml, refuse_unknown_keys
from veroic.text.chat import Json

if TYPE_CHECKING:
    from ray.serve.schema import ServeDeploySchema

BUILDER = "veroic.serving.app:build"
CHECKED_BUILDER = "veroic.serving.app:build_checked"


class ServeFile:
    def __init__(
        self, name: str, options: Mapping[str, Any], *, host: str | None, port: int | None
    ) -> None:
        """`name` is a file or a preset. `options` are `args` by dotted key; None leaves one be."""
        self._origin = find_file(name, DEPLOYMENTS)
        self._document = read_yaml(self._origin)
        try:
            applications = self._document["applications"]
            self._application = next(app for app in applications if app["import_path"] == BUILDER)
            args = _section(self._application, "args")
            http = _section(self._document, "http_options")
            for key, value in options.items():
                _set_option(args, key, value)
            self.host = http["host"] = str(host or http.get("host", "127.0.0.1"))
            self.port = http["port"] = int(port or http.get("port", 8000))
        except (TypeError, KeyError, ValueError, AttributeError, StopIteration):
            raise VeroicError(
                f"{name} is not a Serve config with an application whose import_path is "
                f"{BUILDER}: start from {DEPLOYMENTS / 'local.yaml'}"
            ) from None
        self.settings = GatewaySettings.parse(args, origin=name)

    @property
    def application_name(self) -> str:
        return str(self._application.get("name", "default"))

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        prefix = str(self._application.get("route_prefix") or "").rstrip("/")
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}{prefix}"

    def to_schema(self, *, is_checked: bool = False) -> "ServeDeploySchema":
        """`is_checked` says that the engines have passed `preflight` on the same machine."""
        from ray.serve.schema import HTTPOptionsSchema, ServeApplicationSchema, ServeDeploySchema

        from veroic.serving.autoscaling import POLICY

        self._application["import_path"] = CHECKED_BUILDER if is_checked else BUILDER
        self._application.setdefault("autoscaling_policy", POLICY)
        try:
            # Serve would ignore a misspelt key.
            refuse_unknown_keys(self._document, ServeDeploySchema.model_fields)
            refuse_unknown_keys(self._document["http_options"], HTTPOptionsSchema.model_fields)
            refuse_unknown_keys(self._application, ServeApplicationSchema.model_fields)
            return ServeDeploySchema.model_validate(self._document)
        except ValidationError as error:
            raise VeroicError(f"{self._origin}: {describe_faults(error)}") from None
        except ValueError as error:
            raise VeroicError(f"{self._origin}: {error}") from None


def _section(parent: Json, key: str) -> Json:
    section: Json = parent.get(key) or {}
    parent[key] = section
    return section


def _set_option(args: Json, dotted_key: str, value: Any) -> None:
    if value is None:
        return
    *parents, key = dotted_key.split(".")
    for parent in parents:
        if isinstance(args.get(parent), str):
            args[parent] = {"source": args[parent]}
        args = _section(args, parent)
    if key == "source":  # These named the file's own source further.
        args.pop("model", None)
        args.pop("endpoints", None)
    args[key] = value
