"""How the files of a live recording are named. The recorder writes them; the reader merges them."""

import re
from typing import Literal, NamedTuple, cast

Kind = Literal["requests", "feedback"]

_NAME = re.compile(
    r"(?:^|/)(requests|feedback)-v(\d+)-(\d{13})-[0-9a-f]{12}\.jsonl(?:\.gz)?(?:$|\?)"
)


class LiveFile(NamedTuple):
    kind: Kind
    version: int
    start_ms: int
    """No row in the file is older than this."""

    def name(self, token: str) -> str:
        return f"{self.kind}-v{self.version}-{self.start_ms:013d}-{token}.jsonl"


def parse_name(uri: str) -> LiveFile | None:
    """What the name says of a recorder's file. None for any other file."""
    match = _NAME.search(uri)
    return LiveFile(cast(Kind, match[1]), int(match[2]), int(match[3])) if match else None
