# The method as the paper writes it, with its hyperparameters. See docs/method.md.
seed: 0
signals:
  run_tests: true
fit:
  encoder: paper        # Linear (A.3). Hard checks enter only through the window (Eq. 3).
  window: 20
policy:
  residual: false       # The actor sees the belief and the request, and starts from nothing.
  joint_encoder: true
  frozen_price: true
  budgets: []           # B = alpha * C / (1 - gamma), where alpha is --budget.
  spends: []
  cost: 0.2
  risk_weight: 1.0
  risk_of: draft
  output_scale: 1.0
  temperature: 1.0
rllib:
  num_envs_per_runner: 2
  episode_length: 500
  num_iterations: 20
  learning_rate: 0.05
  gamma: 0.99
  entropy_weight: 0.01
