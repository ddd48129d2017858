"""The public recordings, and general models that have not seen the rows they are scored on."""

from collections.abc import Iterator, Set
from pathlib import Path

from veroic.control.bundle import Bundle
from veroic.data.recording import Recording
from veroic.data.recordings import read_recordings
from veroic.evaluation.outcomes import Sample
from veroic.training.config import load_config
from veroic.training.general import fit_general

ZERO_EVAL = "WildEval/ZeroEval (Apache-2.0)"
ROUTE_LLM = "lm-sys/RouteLLM (Apache-2.0)"
ADA_RAGUE = "s-nlp/AdaRAGUE (MIT)"
WORKLOADS = {
    "bfcl-ministral-8b-qwen3-8b": "BFCL v3 live (Berkeley), as run in aaronwu901225main/gorilla "
    "(Apache-2.0)",
    "ifeval-qwen-7b-gpt4o": "lightblue-tech/M-IFEval (Apache-2.0)",
    "ragtruth-llama2-7b-gpt4": "RAGTruth (Niu et al., MIT) and its annotators' labels, through "
    "vectara/FaithJudge",
    "exams1k-gpt35-gpt4": "matthewrenze/jhu-concise-cot (BSD-2-Clause)",
}
NINE = {
    "gsm8k-llama-8b-70b": ZERO_EVAL,
    "gsm8k-mixtral-gpt4": ROUTE_LLM,
    "math-llama-8b-70b": ZERO_EVAL,
    "math-qwen-7b-32b": ZERO_EVAL,
    "hotpotqa-llama-8b-retrieval": ADA_RAGUE,
    "2wikimhqa-llama-8b-retrieval": ADA_RAGUE,
    "mbpp-codellama-gpt35": "FloridSleeves/LLMDebugger (Apache-2.0)",
    "triviaqa-gemma-9b-llama-70b": "Yuuxii/Influences-on-LLM-Calibration (MIT)",
    "cruxeval-codellama-7b-llama-70b": f"facebookresearch/cruxeval (MIT) and {ZERO_EVAL}",
}
SMALL = {
    "humaneval-gpt35-gpt4": "benediktstroebl/agent-evals (MIT)",
    "exams-gpt35-gpt4": "matthewrenze/jhu-llm-temperature (BSD-2-Clause)",
    "mtbench-mixtral-gpt4": ROUTE_LLM,
}
SOURCES = WORKLOADS | NINE | SMALL


def questions_of(name: str) -> str:
    """Equal for sets that share questions."""
    return name.partition("-")[0].removesuffix("1k")


class PublicSets:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.config = load_config()
        self._samples: dict[str, Sample] = {}
        self._generals: dict[tuple[str, Set[int] | None], Bundle] = {}

    def rows(self, name: str) -> Iterator[Recording]:
        return read_recordings(str(self._folder / f"{name}.jsonl.gz"))

    def sample(self, name: str) -> Sample:
        if name not in self._samples:
            self._samples[name] = Sample.of(self.rows(name), self.config)
        return self._samples[name]

    def general_without(self, name: str, prompts: frozenset[int] | None = None) -> Bundle:
        """Fitted without this set, or these of its prompts, and any set with its questions."""
        key = (questions_of(name) if prompts is None else name, prompts)
        if key not in self._generals:
            others = [other for other in SOURCES if questions_of(other) != questions_of(name)]
            sets = [self.sample(other).dataset.examples for other in others]
            if prompts is not None:
                examples = self.sample(name).dataset.examples
                sets.append([example for example in examples if example.group not in prompts])
            self._generals[key] = fit_general(sets)
        return self._generals[key]
