"""One replica of a vLLM pool. Only the builder and the replicas import this module."""

from ray.serve.llm import LLMConfig
from ray.serve.llm.deployment import LLMServer

from veroic.serving.pools import Pool
from veroic.serving.vllm_engine import VllmEngine


class VllmPool(LLMServer, Pool):
    """Ray's server, with the methods of every pool. It gets traffic only once it is warm."""

    async def __init__(self, llm_config: LLMConfig) -> None:  # type: ignore[misc]
        await LLMServer.__init__(self, llm_config)
        engine = VllmEngine(self, llm_config.model_id)
        await engine.warm_up()
        self._engine = engine
