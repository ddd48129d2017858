import asyncio
import os

import pytest
from ray import serve

from veroic.serving.local_ray import ray_session
from veroic.serving.pools import STICKY_ROUTER, PoolEngine, share_of_cpus


@pytest.mark.ray
def test_embedded_replicas_share_the_nodes_cpus():
    with ray_session(num_cpus=6):
        assert [share_of_cpus(num_replicas) for num_replicas in (1, 2, 3, 7)] == [3, 3, 2, 1]


@pytest.mark.ray
def test_a_conversation_stays_on_its_replica():
    @serve.deployment(num_replicas=2, request_router_config={"request_router_class": STICKY_ROUTER})
    class Place:
        def complete(self, request, headers):
            return os.getpid()

    async def places(engine, topic):
        messages, found = [{"role": "user", "content": f"Topic {topic}"}], set()
        for _ in range(4):
            found.add(await engine.complete({"messages": messages}, {}))
            messages = [*messages, {"role": "assistant", "content": "And?"}, messages[0]]
        return found

    with ray_session(num_cpus=2):
        serve.start(proxy_location="Disabled")
        handle = serve.run(Place.bind(), route_prefix=None)
        engine = PoolEngine("default", handle, lambda: 2, is_always_on=True, has_several=True)
        found = [asyncio.run(places(engine, topic)) for topic in range(24)]
        serve.shutdown()
    assert ({len(each) for each in found}, len(set.union(*found))) == ({1}, 2)
