"""One tool loop in each SDK, with its defaults but for the base URL, the key and the model's name.

To run them against a gateway in front of real servers, forcing the other route after each tool:

    VEROIC_ADMIN_KEY=KEY python -m tests.api.sdks.loops http://127.0.0.1:8000 [LOOP ...]
"""

import asyncio
import json
import os
import sys
import time
from dataclasses import dataclass
from itertools import cycle

import httpx2 as httpx

MODEL = "veroic"
MAX_TURNS = 8
SETTLE_SECONDS = 1.0
"""For a forced route to reach every replica."""
SYSTEM = "Use the open_box tool, one box at a time, until you find the password. Then say it."
TASK = "Open the red box."
BOXES = {
    "red": "Empty. Now call open_box on the blue box.",
    "blue": "Empty. Now call open_box on the green box.",
    "green": "The password is walnut.",
}
DESCRIPTION = "Open the box of this colour."
SCHEMA = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
}


@dataclass
class Target:
    url: str
    """The gateway's, without `/v1`."""
    key: str
    is_streamed: bool

    def openai(self):
        import openai

        return openai.AsyncOpenAI(base_url=f"{self.url}/v1", api_key=self.key)

    def anthropic(self):
        import anthropic

        return anthropic.AsyncAnthropic(base_url=self.url, api_key=self.key)


def box_opener(on_open):
    def open_box(colour: str) -> str:
        """Open the box of this colour."""
        on_open(colour)
        return BOXES.get(colour.lower().removesuffix(" box"), "There is no such box.")

    return open_box


async def openai_responses(target, tool):
    items = [{"role": "user", "content": TASK}]
    function = {"name": "open_box", "description": DESCRIPTION, "parameters": SCHEMA}
    tools = [{"type": "function", **function}]
    async with target.openai() as client:
        for _ in range(MAX_TURNS):
            request = {"model": MODEL, "instructions": SYSTEM, "input": items, "tools": tools}
            if target.is_streamed:
                async with client.responses.stream(**request) as stream:
                    response = await stream.get_final_response()
            else:
                response = await client.responses.create(**request)
            items += response.output
            calls = [item for item in response.output if item.type == "function_call"]
            if not calls:
                return response.output_text
            for call in calls:
                output = tool(**json.loads(call.arguments))
                result = {"call_id": call.call_id, "output": output}
                items.append({"type": "function_call_output", **result})
    raise AssertionError("the loop did not end")


async def openai_agents(target, tool):
    import agents

    agents.set_tracing_disabled(True)
    agent = agents.Agent("opener", instructions=SYSTEM, tools=[agents.function_tool(tool)])
    async with target.openai() as client:
        provider = agents.OpenAIProvider(openai_client=client)
        options = {"run_config": agents.RunConfig(MODEL, provider), "max_turns": MAX_TURNS}
        if not target.is_streamed:
            return (await agents.Runner.run(agent, TASK, **options)).final_output
        result = agents.Runner.run_streamed(agent, TASK, **options)
        async for _ in result.stream_events():
            pass
        return result.final_output


async def pydantic_ai_openai(target, tool):
    from pydantic_ai.models import infer_model
    from pydantic_ai.providers.openai import OpenAIProvider

    async with target.openai() as client:
        model = infer_model(f"openai:{MODEL}", lambda _: OpenAIProvider(openai_client=client))
        return await _pydantic_ai(model, target, tool)


async def pydantic_ai_anthropic(target, tool):
    from pydantic_ai.models import infer_model
    from pydantic_ai.providers.anthropic import AnthropicProvider

    async with target.anthropic() as client:
        provider = AnthropicProvider(anthropic_client=client)
        return await _pydantic_ai(
            infer_model(f"anthropic:{MODEL}", lambda _: provider), target, tool
        )


async def _pydantic_ai(model, target, tool):
    from pydantic_ai import Agent, UsageLimits

    async def read(_, events):
        async for _ in events:
            pass

    result = await Agent(model, instructions=SYSTEM, tools=[tool]).run(
        TASK,
        usage_limits=UsageLimits(request_limit=MAX_TURNS),
        event_stream_handler=read if target.is_streamed else None,
    )
    return result.output


async def anthropic_messages(target, tool):
    messages = [{"role": "user", "content": TASK}]
    tools = [{"name": "open_box", "description": DESCRIPTION, "input_schema": SCHEMA}]
    request = {"model": MODEL, "max_tokens": 1024, "system": SYSTEM, "tools": tools}
    async with target.anthropic() as client:
        for _ in range(MAX_TURNS):
            if target.is_streamed:
                async with client.messages.stream(messages=messages, **request) as stream:
                    message = await stream.get_final_message()
            else:
                message = await client.messages.create(messages=messages, **request)
            if message.stop_reason != "tool_use":
                return message.content[0].text
            results = [
                {"type": "tool_result", "tool_use_id": block.id, "content": tool(**block.input)}
                for block in message.content
                if block.type == "tool_use"
            ]
            messages.append({"role": "assistant", "content": message.content})
            messages.append({"role": "user", "content": results})
    raise AssertionError("the loop did not end")


async def langchain(target, tool, **options):
    from langchain_core.tools import tool as as_tool
    from langchain_openai import ChatOpenAI

    tool, messages = as_tool(tool), [("system", SYSTEM), ("user", TASK)]
    chat = ChatOpenAI(model=MODEL, base_url=f"{target.url}/v1", api_key=target.key, **options)
    model = chat.bind_tools([tool])
    for _ in range(MAX_TURNS):
        if target.is_streamed:
            first, *rest = model.stream(messages)
            message = first + rest
        else:
            message = model.invoke(messages)
        if not message.tool_calls:
            return message.text
        messages += [message, *map(tool.invoke, message.tool_calls)]
    raise AssertionError("the loop did not end")


async def langchain_responses(target, tool):
    return await langchain(target, tool, use_responses_api=True)


LOOPS = {
    loop.__name__: loop
    for loop in (
        openai_responses,
        openai_agents,
        pydantic_ai_openai,
        pydantic_ai_anthropic,
        anthropic_messages,
        langchain,
        langchain_responses,
    )
}


def run_on_both_routes(loop, target, admin):
    """The answer, and the route that was forced for each turn."""
    routes, coming = [], cycle(["default", "enhanced"])

    def change_route(_=None):
        routes.append(next(coming))
        admin.post("/v1/admin/set", json={"route": routes[-1]}).raise_for_status()
        time.sleep(SETTLE_SECONDS)

    change_route()
    try:
        return asyncio.run(loop(target, box_opener(change_route))), routes
    finally:
        admin.post("/v1/admin/set", json={"route": "auto"}).raise_for_status()


def main(url, *names):
    os.environ.update(QUIET)
    key, num_failed = os.environ["VEROIC_ADMIN_KEY"], 0
    with httpx.Client(base_url=url, headers={"authorization": f"Bearer {key}"}) as admin:
        for name in names or LOOPS:
            for is_streamed in (False, True):
                target = Target(url, key, is_streamed)
                try:
                    answer, routes = run_on_both_routes(LOOPS[name], target, admin)
                except Exception as error:
                    answer, routes = error, []
                num_failed += len(routes) < 3
                print(name, "streamed" if is_streamed else "whole", routes, repr(answer)[:300])
    return num_failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
