# mypy: ignore-errors
"""The activation functions, from operations that Triton's interpreter has too."""

import triton
import triton.language as tl
from triton.language import tensor


@triton.jit
def sigmoid(value: tensor) -> tensor:
    small = tl.exp(-tl.abs(value))
    return tl.where(value >= 0, 1.0, small) / (1 + small)


@triton.jit
def tanh(value: tensor) -> tensor:
    """Near 0 it takes the series, since the difference of exponentials has lost its digits there."""
    small, square = tl.exp(-2 * tl.abs(value)), value * value
    series = value * (1 + square * (-1 / 3 + square * (2 / 15)))
    return tl.where(square < 0.01, series, tl.where(value >= 0, 1 - small, small - 1) / (1 + small))


@triton.jit
def softplus(value: tensor) -> tensor:
    return tl.where(value < 0, 0.0, value) + tl.log(1 + tl.exp(-tl.abs(value)))


@triton.jit
def softmax(values: tensor, exists: tensor) -> tensor:
    values = tl.where(exists, values, -float("inf"))
    powers = tl.exp(values - tl.max(values, 0))
    return powers / tl.sum(powers, 0)


@triton.jit
def softmax_backward(result: tensor, d_result: tensor) -> tensor:
    return result * (d_result - tl.sum(result * d_result, 0))
