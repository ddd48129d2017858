"""PPO's loss, and the belief's own where the encoder is trained jointly."""

from typing import Any

from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.core.columns import Columns
from torch.nn.functional import binary_cross_entropy_with_logits

from veroic.training.rllib.layout import LABEL_WEIGHT, WRONG


class EscalationLearner(PPOTorchLearner):
    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: dict[str, Any], fwd_out: dict[str, Any]
    ) -> Any:
        loss: Any = super().compute_loss_for_module(
            module_id=module_id, config=config, batch=batch, fwd_out=fwd_out
        )
        module: Any = self.module[module_id].unwrapped()
        if not module.layout.num_encoder_inputs:
            return loss
        # The task-level supervision of section 4.2, without which the belief is no probability.
        observations = batch[Columns.OBS]
        return loss + binary_cross_entropy_with_logits(
            module.belief_log_odds(observations),
            observations[:, WRONG],
            observations[:, LABEL_WEIGHT],
        )
