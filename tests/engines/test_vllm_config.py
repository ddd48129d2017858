import pytest

from veroic.engines.config import EngineSettings
from veroic.engines.vllm_config import llm_config_fields
from veroic.errors import VeroicError


def test_a_bare_name_gets_prefix_caching():
    assert llm_config_fields(EngineSettings(source="org/model")) == {
        "model_loading_config": {"model_id": "org/model", "model_source": "org/model"},
        "engine_kwargs": {"enable_prefix_caching": True, "dtype": "auto"},
    }


def test_the_vllm_section_passes_through_and_wins():
    engine_kwargs = {"tensor_parallel_size": 4, "enable_prefix_caching": False, "dtype": "half"}
    settings = EngineSettings(
        source="/weights/large",
        model="large",
        max_model_len=4096,
        vllm={"accelerator_type": "H100", "engine_kwargs": engine_kwargs},
    )
    assert llm_config_fields(settings) == {
        "model_loading_config": {"model_id": "large", "model_source": "/weights/large"},
        "accelerator_type": "H100",
        "engine_kwargs": engine_kwargs | {"max_model_len": 4096},
    }


@pytest.mark.parametrize(
    ("vllm", "message"),
    [({"deployment_config": {}}, "under pools"), ({"engine_kwargs": "-tp 2"}, "must be a mapping")],
)
def test_a_misplaced_setting_is_named(vllm, message):
    with pytest.raises(VeroicError, match=message):
        llm_config_fields(EngineSettings(source="org/model", vllm=vllm))
