"""The control core: observation, belief, policy, budget and the bundle."""
