"""The constrained actor-critic, trained with RLlib."""
