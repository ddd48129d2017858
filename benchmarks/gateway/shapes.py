"""Two requests at the ends of the range: a one-line chat, and an agent's turn of about 70 KB."""

import json
import random

from veroic.text.chat import Json

NUMBER = "@NUMBER@"
"""`requests.lua` puts a new number here each time, so no last turn comes twice."""
ONE_LINE_PROMPT = "I am guest "
ONE_LINE_ANSWER = "The capital of France is Paris."
NUM_TOOLS = 30
NUM_RESULTS = 20


def one_line() -> Json:
    question = f"{ONE_LINE_PROMPT}{NUMBER}. What is the capital of France?"
    return {"model": "veroic", "messages": [{"role": "user", "content": question}]}


def agent_turn(words: list[str], chance: random.Random) -> Json:
    def say(length: int) -> str:
        start = chance.randrange(len(words) - length)
        return " ".join(words[start : start + length])

    def tool(number: int) -> Json:
        properties = {
            "order_id": {"type": "string", "description": say(14)},
            "limit": {"type": "integer", "minimum": 1, "description": say(10)},
            "status": {"type": "string", "enum": ["open", "paid", "shipped"]},
            "fields": {"type": "array", "items": {"type": "string"}, "description": say(10)},
        }
        schema = {"type": "object", "properties": properties, "required": ["order_id"]}
        function = {"name": f"look_up_{number}", "description": say(30), "parameters": schema}
        return {"type": "function", "function": function}

    messages: list[Json] = [
        {"role": "system", "content": say(300)},
        {"role": "user", "content": "Find out why my open orders are late, up to A-1020."},
    ]
    for number in range(NUM_RESULTS):
        call = tool_call(number)
        items = [{"id": chance.randrange(10**6), "note": say(28)} for _ in range(11)]
        result: Json = {"next": f"A-{1001 + number}", "items": items}
        if number == NUM_RESULTS - 1:
            result["page"] = NUMBER
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return {"model": "veroic", "messages": messages, "tools": list(map(tool, range(NUM_TOOLS)))}


def tool_call(number: int) -> Json:
    arguments = json.dumps({"order_id": f"A-{1000 + number}", "limit": 20, "status": "open"})
    function = {"name": f"look_up_{number}", "arguments": arguments}
    return {"id": f"call_{number}", "type": "function", "function": function}
