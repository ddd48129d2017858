"""Collection, fitting and the RLlib learner."""
