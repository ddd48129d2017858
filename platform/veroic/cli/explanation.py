"""A record of the trail, as `veroic explain` prints it."""

from datetime import UTC, datetime

from veroic.text.chat import Json


def in_words(record: Json) -> str:
    shadow, prices, cost = record.get("shadow"), record["prices"], record["cost"]
    time = datetime.fromtimestamp(record["time"], UTC)
    failed = record.get("enhanced_failed_checks")
    rows = [
        ("Completion", record["id"]),
        ("Request", f"{record['request_id']}, tenant {record['tenant']}, {time:%F %T} UTC"),
        ("Outcome", _outcome(record)),
        ("Why", record["reason"] and f"{record['reason']}: {record['why']}"),
        ("Trial", shadow and f"without the trial, {shadow['route']} ({shadow['reason']})"),
        ("Risk", record["risk"] is not None and f"{record['risk']:.3f}"),
        ("Worth", record["worth"] is not None and f"{record['worth']:.3f}"),
        ("Price", prices and _prices(prices)),
        ("Signals", ", ".join(_signal(*signal) for signal in record["signals"].items())),
        ("Answer", failed and f"the large model's FAILED {', '.join(failed)}"),
        ("Cost", cost and _cost(cost)),
        ("Time", record["steps"] and _milliseconds(record["seconds"])),
        *(("", _step(step)) for step in record["steps"]),
        ("Error", record["error"] and _error(record["error"])),
    ]
    lines = (f"{name:<12}{text}" for name, text in rows if text)
    return "\n".join("".join(it if it.isprintable() else " " for it in line) for line in lines)


def _outcome(record: Json) -> str:
    if record["background"]:
        return "a shadow trial's work, after the answer"
    if record["status"] == 200:
        return f"answered by the {record['route']} model, {record['model']}"
    return "the client hung up" if record["status"] == 499 else f"failed, HTTP {record['status']}"


def _prices(prices: Json) -> str:
    if prices["total"] is None:  # JSON has no infinity.
        return "above any worth"
    money = prices["total"] - prices["call"]
    return f"{prices['total']:.3f} = {prices['call']:.3f} for the call + {money:.3f} for its money"


def _signal(name: str, value: float | bool) -> str:
    if isinstance(value, bool):
        return f"{name} {'passed' if value else 'FAILED'}"
    return f"{name} {value:.2f}"


def _cost(cost: Json) -> str:
    def amount(name: str) -> str:
        return f"{cost[name]:.3g}" if cost["priced"] else f"{cost[name] * 1e6:,.0f}"

    unit = "" if cost["priced"] else " large-model input tokens"
    parts = ", ".join(f"{name} {amount(name)}" for name in ("default", "signals", "enhanced"))
    return f"{amount('total')}{unit} ({parts}); all-large {amount('all_large')}"


def _step(step: Json) -> str:
    ending = f", {_error(step['error'])}" if step["error"] else ", cut short" * step["cut"]
    return f"{step['name']} {_milliseconds(step['seconds'])}{ending}"


def _error(error: Json) -> str:
    code = f" {error['code']}" if error["code"] else ""
    return f"HTTP {error['status']}{code}: {error['message'] or error['kind']}"


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"
