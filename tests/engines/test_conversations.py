"""A conversation keeps its endpoint."""

import random
from collections import Counter

import pytest

from veroic.engines.endpoints import Endpoints
from veroic.text.conversation import Conversations, history

URLS = [f"http://127.0.0.1:{port}/v1" for port in range(9001, 9005)]
SYSTEM = [{"role": "system", "content": "Be helpful. " * 200}]
GREETING = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello!"}]


def turn(opening, topic, number):
    messages = [*opening, {"role": "user", "content": f"Topic {topic}"}]
    for index in range(number):
        messages.append({"role": "assistant", "content": f"Answer {index}"})
        messages.append({"role": "user", "content": f"Question {index} on {topic}"})
    return {"messages": messages}


@pytest.fixture
async def replicas():
    async def probe(endpoint):
        """Nothing is contacted."""

    made = [Endpoints(URLS, probe), Endpoints(URLS[::-1], probe)]
    yield made
    for endpoints in made:
        await endpoints.close()


@pytest.mark.parametrize("opening", [SYSTEM, SYSTEM + GREETING * 3])
async def test_replicas_agree_on_an_endpoint_and_spread_the_conversations(replicas, opening):
    chance = random.Random(0)
    places = [
        [chance.choice(replicas).ranked(turn(opening, t, number))[0].address for t in range(100)]
        for number in range(5)
    ]
    assert places[1] == places[2] == places[3] == places[4]
    assert max(Counter(places[4]).values()) <= 1.5 * 100 / len(URLS)


async def test_a_conversation_leaves_a_busy_or_failed_endpoint_and_comes_back(replicas):
    endpoints, request = replicas[0], turn(SYSTEM, "maps", 2)
    home, second, *_ = endpoints.ranked(request)
    home.num_in_flight = 10
    assert endpoints.ranked(request)[0] is second
    home.num_in_flight, home.healthy = 0, False
    assert endpoints.ranked(request)[0] is second
    home.healthy = True
    assert endpoints.ranked(request)[0] is home


def test_a_clients_way_of_writing_a_message_does_not_matter():
    plain = turn(SYSTEM, "maps", 2)["messages"]
    marked = [
        each | {"content": [{"type": "text", "text": each["content"], "cache_control": {}}]}
        for each in plain
    ]
    assert history(plain) == history(marked)
    assert Conversations().key(plain) == Conversations().key(marked)
