import pytest
from transformers import MistralConfig

from tests.support.model_shapes import SHAPES
from veroic.engines.config import EngineSettings
from veroic.engines.vllm_config import llm_config_fields
from veroic.engines.vllm_fit import GIB, check_fit
from veroic.errors import VeroicError

QWEN_32B = "Qwen/Qwen2.5-32B-Instruct"


def fit(source, gpu, config=None, **engine_kwargs):
    vllm = {"accelerator_type": gpu, "engine_kwargs": engine_kwargs}
    fields = llm_config_fields(EngineSettings(source=source, vllm=vllm))
    return check_fit(fields, config or SHAPES.get(source))


@pytest.mark.parametrize(
    ("source", "billions"), list(zip(SHAPES, [7.62, 32.76, 8.03, 70.55], strict=True))
)
def test_weights_are_the_published_parameter_count(source, billions):
    weights_gib = fit(source, "H200", tensor_parallel_size=2).weights_gib
    assert weights_gib * GIB / 2e9 == pytest.approx(billions, abs=0.005)


@pytest.mark.parametrize(
    ("gpu", "engine_kwargs", "message"),
    [
        ("L40S", {}, "61 GiB of weights, and 1 x L40S can hold 40 GiB: raise tensor_parallel"),
        ("H100", {"dtype": "float32"}, "122 GiB of weights"),
        ("H100", {"max_model_len": 131072}, "one request may take 131,072: lower max_model_len"),
        ("H100", {"tensor_parallel_size": 3}, "40 attention heads"),
    ],
)
def test_a_model_that_cannot_start_is_refused(gpu, engine_kwargs, message):
    with pytest.raises(VeroicError, match=message):
        fit(QWEN_32B, gpu, **engine_kwargs)


def test_a_small_cache_type_doubles_the_room():
    plain, small = fit(QWEN_32B, "H100"), fit(QWEN_32B, "H100", kv_cache_dtype="fp8")
    assert small.num_cache_tokens == pytest.approx(2 * plain.num_cache_tokens)


def test_what_cannot_be_sized_is_left_to_vllm(tmp_path):
    assert fit(QWEN_32B, "A10G", quantization="awq") is None
    assert fit(QWEN_32B, "B200") is None
    assert fit(str(tmp_path), "A10G") is None
    windowed = MistralConfig(sliding_window=4096, max_position_embeddings=1 << 20)
    assert fit("windowed", "A10G", windowed).cache_bytes_per_token == 0


def test_a_folder_is_read_for_its_shape(tmp_path):
    SHAPES[QWEN_32B].save_pretrained(tmp_path)
    with pytest.raises(VeroicError, match="61 GiB of weights"):
        fit(str(tmp_path), "A10G")
