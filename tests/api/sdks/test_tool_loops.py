"""Each SDK's tool loop, over two models of different makes that take turns to answer."""

import json
from types import SimpleNamespace

import pytest
import yaml

from tests.api.sdks.loops import BOXES, LOOPS, QUIET, SYSTEM, TASK, Target, box_opener
from tests.support.drafts import BAD
from tests.support.in_process import in_process
from tests.support.upstream import Reply, Upstream, tool_call
from veroic.text.chat import content_text

ANSWER = "The password is walnut."
SIGNATURE = {"google": {"thought_signature": "c2lnbmVk"}}
LARGE_REASONING = "The note points to the blue box."


def step(body):
    return sum(message["role"] == "tool" for message in body["messages"])


def small_model(body):
    """Its second and fourth drafts are bad enough to escalate."""
    if step(body) % 2:
        return BAD
    call = tool_call("open_box", {"colour": list(BOXES)[step(body)]}, id=f"smallcal{step(body)}")
    return Reply(text=None, tool_calls=[call], reasoning="I should open a box.")


def large_model(body):
    if step(body) == len(BOXES):
        return Reply(text=ANSWER)
    call = tool_call("open_box", {"colour": list(BOXES)[step(body)]}, id="call_" + "L" * 24)
    return Reply(
        text="One more.",
        tool_calls=[call | {"extra_content": SIGNATURE}],
        reasoning=LARGE_REASONING,
        reasoning_field="reasoning_content",
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each loop is a tenant, with its own credits."""
    keys = tmp_path_factory.mktemp("site") / "keys.yaml"
    names = [f"{name}-{is_streamed}" for name in LOOPS for is_streamed in (0, 1)]
    keys.write_text(yaml.safe_dump({"tenants": {it: {"key": it, "burst": 4} for it in names}}))
    with (
        Upstream(small_model, model="small") as small,
        Upstream(large_model, model="large") as large,
        in_process(small, large, env=QUIET, keys_file=str(keys), max_hold_seconds=60) as gateway,
    ):
        yield SimpleNamespace(gateway=gateway, small=small, large=large)


@pytest.mark.parametrize("is_streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", LOOPS)
async def test_a_tool_loop_survives_three_changes_of_route(site, name, is_streamed):
    site.small.reset(small_model)
    site.large.reset(large_model)
    opened, target = [], Target(site.gateway.url, f"{name}-{is_streamed:d}", is_streamed)

    answer = await LOOPS[name](target, box_opener(opened.append))

    assert (opened, answer) == (list(BOXES), ANSWER)
    assert [step(call.body) for call in site.small.calls] == [0, 1, 2, 3]
    assert [step(call.body) for call in site.large.calls] == [1, 3]
    if is_streamed:
        assert all(call.body["stream"] for call in site.large.calls)
    system, task, *turns = site.large.calls[-1].body["messages"]
    assert [content_text(each["content"]) for each in (system, task)] == [SYSTEM, TASK]
    assert [each["role"] for each in turns] == ["assistant", "tool"] * 3
    for (colour, note), asked, told in zip(BOXES.items(), turns[::2], turns[1::2], strict=True):
        (call,) = asked["tool_calls"]
        assert json.loads(call["function"]["arguments"]) == {"colour": colour}
        assert (told["tool_call_id"], content_text(told["content"])) == (call["id"], note)
    if name != "langchain":  # Its chat client keeps only OpenAI's own fields.
        assert turns[2]["tool_calls"][0]["extra_content"] == SIGNATURE
        assert turns[2]["reasoning_content"] == LARGE_REASONING
