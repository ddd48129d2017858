# The best preset that we have, for any data. veroic/training/config.py explains each key.
# A file of your own needs only the keys that it changes.
seed: 0
signals:
  run_tests: true       # Runs a row's visible_tests, in the sandbox.
fit:
  encoder: full
  paid_signals: true
  lookahead: 3
  num_folds: 5
  window: 20
  max_weight: 10
  min_gain: 0.01
policy:
  residual: true
  hidden_size: 32
  joint_encoder: false
  frozen_price: false
  budgets: [0.01, 0.02, 0.05, 0.1, 0.2]
  spends: [0.05, 0.2]
  cost_ratio: 10
  cost: 0
  risk_weight: 1
  risk_of: returned
  output_scale: 0.5
  temperature: 0.25
  multiplier_rate: 0.1
rllib:
  num_env_runners: 2
  num_envs_per_runner: 10
  episode_length: 100
  num_iterations: 6
  num_epochs: 2
  minibatch_size: 250
  learning_rate: 0.001
  gamma: 0.99
  gae_lambda: 0
  entropy_weight: 0.01
