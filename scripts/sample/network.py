"""A small multi-layer perceptron, trained with Adam."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from nmsviewer.model import Array


class Network:
    def __init__(self, widths: list[int], random: Generator) -> None:
        self.weights = [
            (random.normal(size=(before, after)) / np.sqrt(before)).astype(np.float32)
            for before, after in pairwise(widths)
        ]
        self.biases = [np.zeros(width, np.float32) for width in widths[1:]]

    def __call__(self, inputs: Array) -> Array:
        return self._activations(inputs)[-1]

    def fit(
        self,
        batches: Iterable[tuple[Array, Array]],
        loss_slope: Callable[[Array, Array], Array],
        steps: int,
    ) -> None:
        """One step a batch. `loss_slope(outputs, targets)` is the gradient of the loss."""
        parameters = self.weights + self.biases
        means = [np.zeros_like(parameter) for parameter in parameters]
        squares = [np.zeros_like(parameter) for parameter in parameters]
        for step, (inputs, targets) in enumerate(batches, 1):
            activations = self._activations(inputs)
            gradients = self._gradients(activations, loss_slope(activations[-1], targets))
            rate = 0.002 * min(step / 200, 1) * (1 - step / steps)
            for parameter, gradient, mean, square in zip(
                parameters, gradients, means, squares, strict=True
            ):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 + 1e-12 - square)
                parameter -= rate * mean / np.sqrt(square)

    def _activations(self, inputs: Array) -> list[Array]:
        layers = [inputs]
        for weight, bias in zip(self.weights, self.biases, strict=True):
            values = layers[-1] @ weight + bias
            layers.append(values if weight is self.weights[-1] else np.maximum(values, 0))
        return layers

    def _gradients(self, activations: list[Array], slope: Array) -> list[Array]:
        of_weights: list[Array] = []
        of_biases: list[Array] = []
        for layer in reversed(range(len(self.weights))):
            of_weights.insert(0, activations[layer].T @ slope)
            of_biases.insert(0, slope.sum(axis=0))
            if layer:
                slope = (slope @ self.weights[layer].T) * (activations[layer] > 0)
        return of_weights + of_biases
