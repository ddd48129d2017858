"""`veroic ask`."""

import re
from typing import Annotated

from typer import Argument, Option

from veroic.cli.options import Url
from veroic.environment import DEFAULT_URL
from veroic.errors import VeroicError
from veroic.text.chat import Json


def ask(
    question: Annotated[str, Argument(help="What to ask.")],
    url: Url = DEFAULT_URL,
    max_tokens: Annotated[int | None, Option(min=1, help="The longest answer.")] = None,
) -> None:
    """Ask a running Veroic, and show the answer, its risk, its route, why, and the cost."""
    from veroic.api.client import Client
    from veroic.control.reasons import REASONS

    request = {"messages": [{"role": "user", "content": question}], "temperature": 0}
    reply = Client(url).ask(request | {"max_tokens": max_tokens} if max_tokens else request)
    if not (report := reply.get("veroic")):
        raise VeroicError(f"the server at {url} is not a Veroic: give the gateway's --url")
    risk = "not measured" if report["risk"] is None else f"{report['risk']:.2f}"
    if report["risk"] is not None and not report["calibrated"]:
        risk += " (a rank, not a calibrated probability)"
    failed = [name for name, value in report["signals"].items() if value is False]
    also_failed = ", ".join(report.get("enhanced_failed_checks", ()))
    lines = [
        (reply["choices"][0]["message"].get("content") or "").strip(),
        "",
        f"risk    {risk}",
        f"route   {report['route']} ({report['model']})",
        f"why     {report['reason']}: {REASONS.get(report['reason'], '')}",
        *([_describe_cost(report["cost"])] if "cost" in report else []),
        *([f"failed  {', '.join(failed)}"] if failed else []),
        *([f"warning the large model's answer failed {also_failed}"] if also_failed else []),
    ]
    # A model's text must not steer the terminal.
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", "\n".join(lines)))


def _describe_cost(cost: Json) -> str:
    total, all_large = cost["total"], cost["all_large"]
    if cost["priced"] or not all_large:
        total, all_large = (f"{each:.8f}".rstrip("0").rstrip(".") for each in (total, all_large))
        return f"cost    {total} (the large model alone: {all_large})"
    return f"cost    {total / all_large:.0%} of the large model's alone (no price is set)"
