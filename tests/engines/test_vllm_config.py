import pytest

from veroic.engines.config import EngineSettings
from veroic.engines.vllm_config import llm_config_fields, share_gpus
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


@pytest.mark.parametrize(
    ("num_gpus", "num_models", "share"), [(1, 2, 0.5), (1, 3, 0.33), (2, 3, 0.5)]
)
def test_models_share_the_gpus_where_there_are_too_few(num_gpus, num_models, share):
    shared = share_gpus(
        EngineSettings(source="org/model"), num_gpus=num_gpus, num_models=num_models
    )
    fields = llm_config_fields(shared)
    assert fields["placement_group_config"] == {"bundle_per_worker": {"GPU": share}}
    assert fields["engine_kwargs"]["gpu_memory_utilization"] < share


def test_enough_gpus_or_a_vllm_section_leave_the_settings_alone():
    bare, explicit = EngineSettings(source="a/b"), EngineSettings(source="a/b", vllm={})
    assert share_gpus(bare, num_gpus=2, num_models=2) is bare
    assert share_gpus(explicit, num_gpus=0, num_models=2) is explicit
