"""Replaying a function as a CUDA graph, which launches all its kernels with no Python between them."""

from collections.abc import Callable

import torch
from torch import Tensor


class Graphs:
    """One function's graphs, one for each shape of its arguments. It is called `warm_ups` times before each capture.

    The function is not kept. So its owner is in no cycle, and is never collected in the middle of another's capture.
    """

    def __init__(self, warm_ups: int) -> None:
        self.warm_ups = warm_ups
        self.by_shapes: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}
        # Graphs reuse a pool's memory only on one stream. Each result is copied out before another graph runs.
        self.pool, self.stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def replay(self, function: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
        """`function` must not wait for the device, must be safe to repeat, and its other tensors must stay in place."""
        shapes = tuple(argument.shape for argument in arguments)
        if shapes not in self.by_shapes:
            self.by_shapes[shapes] = self._capture(function, [argument.clone() for argument in arguments])
        graph, fixed, result = self.by_shapes[shapes]
        for place, argument in zip(fixed, arguments, strict=True):
            place.copy_(argument)
        graph.replay()
        return result.clone()

    def _capture(
        self, function: Callable[..., Tensor], fixed: list[Tensor]
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        graph = torch.cuda.CUDAGraph()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            for _ in range(self.warm_ups):  # Compilation and lazy allocation must be over before capture.
                function(*fixed)
        torch.cuda.current_stream().wait_stream(self.stream)
        with torch.cuda.graph(graph, pool=self.pool, stream=self.stream):
            result = function(*fixed)
        return graph, fixed, result
