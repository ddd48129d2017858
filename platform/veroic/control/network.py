"""The forward pass of the small networks in a bundle."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Layer(Struct, frozen=True):
    weights: np.ndarray
    """Inputs by outputs."""
    bias: np.ndarray

    def __post_init__(self) -> None:
        if self.weights.ndim != 2 or self.bias.shape != self.weights.shape[1:]:
            raise ValueError(f"weights {self.weights.shape} do not fit bias {self.bias.shape}")

    def __call__(self, inputs: Array) -> Array:
        outputs: Array = inputs.dot(self.weights) + self.bias
        return outputs


class Network(Struct, frozen=True):
    """Affine layers with `tanh` between them."""

    layers: tuple[Layer, ...]

    def require_shape(self, num_inputs: int, num_outputs: int) -> None:
        inputs = [layer.weights.shape[0] for layer in self.layers]
        outputs = [layer.weights.shape[1] for layer in self.layers]
        if not self.layers or [*inputs, num_outputs] != [num_inputs, *outputs]:
            raise ValueError(f"the layers do not map {num_inputs} inputs to {num_outputs} outputs")

    def __call__(self, inputs: Array) -> Array:
        for layer in self.layers[:-1]:
            inputs = np.tanh(layer(inputs))
        return self.layers[-1](inputs)
