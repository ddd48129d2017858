"""Fetches a model's files ahead of its pool, where the user can see the progress and any error."""

from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError

from veroic.errors import VeroicError

ENGINE_FORMS = (
    "An engine is a Hugging Face name or folder, http(s)://.../v1, replay:RECORDINGS or "
    "effort:METHOD."
)
_FILES = ["*.json", "*.txt", "*.jinja", "*.model", "model*.safetensors"]
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")


def download_model(source: str) -> None:
    if Path(source).expanduser().is_dir():
        return
    try:
        if not any(isinstance(try_to_load_from_cache(source, name), str) for name in _WEIGHTS):
            snapshot_download(source, allow_patterns=_FILES, ignore_patterns=["*/*"])
    except (OSError, ValueError, HfHubHTTPError) as error:
        cause = str(error).strip().splitlines()[0]
        raise VeroicError(f"cannot fetch {source}: {cause} {ENGINE_FORMS}") from None
