"""Veroic: large-model quality at close to small-model cost."""
