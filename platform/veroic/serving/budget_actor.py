"""The Budget actor: the coordinator on Ray, which Serve keeps alive beside the Controller."""

import asyncio
import logging
import time
from collections.abc import Mapping

import ray
from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from veroic.background import repeat
from veroic.config import POOL_NAMES, GatewaySettings
from veroic.coordinator.coordinator import Coordinator
from veroic.coordinator.preflight import check_exposure
from veroic.engines.config import Role
from veroic.serving.logs import log_with_serve
from veroic.serving.metrics import LedgerGauges
from veroic.serving.ray_private import listening_address

POLL_SECONDS = 1.0
_SERVING_STATES = ("RUNNING", "RECOVERING", "UPDATING", "PENDING_MIGRATION")


# Ray would keep a record of each report. Its annotations lack this option.
@ray.remote(enable_task_events=False)  # type: ignore[call-overload]
class BudgetActor(Coordinator):
    async def __init__(  # type: ignore[misc]  # Ray awaits it on the actor's loop.
        self, settings: GatewaySettings, state_uri: str, bundle_files: Mapping[str, bytes]
    ) -> None:
        log_with_serve()
        Coordinator.__init__(self, settings, state_uri, bundle_files)
        # The builder may have run on another node, with other keys in its environment.
        host, _ = await asyncio.to_thread(listening_address)
        check_exposure(self._directory.keyring, host)
        self._application = serve.get_deployment_actor_context().deployment_id.app_name
        self.pool_replicas = await asyncio.to_thread(self._count_replicas)
        self._gauges = LedgerGauges()
        self._work = asyncio.gather(self.run(), repeat(self._watch, POLL_SECONDS))

    async def _watch(self) -> None:
        self._gauges.publish(self._accounts)
        self._gauges.publish_health(self._settings.engines, self._health.failures(time.time()))
        self.pool_replicas = await asyncio.to_thread(self._count_replicas)

    def _count_replicas(self) -> dict[Role, int]:
        """Blocks. The last counts stand while Serve's controller is away, or lists no pool."""
        if not self._settings.deployed_roles:
            return {}
        try:
            application = serve.status().applications[self._application]
        except (RayError, RayServeException, KeyError):
            logging.getLogger(__name__).warning("Serve's status is unavailable.")
            return self.pool_replicas
        if application.status == "DELETING":  # The pools take no more calls, as open requests end.
            return dict.fromkeys(self._settings.deployed_roles, 0)
        counts = dict(self.pool_replicas)
        for role in self._settings.deployed_roles:
            # Replicas serve on, unlisted, while a new config is built and after it is refused.
            if pool := application.deployments.get(POOL_NAMES[role]):
                states = pool.replica_states.items()
                counts[role] = sum(count for state, count in states if state in _SERVING_STATES)
        return counts
