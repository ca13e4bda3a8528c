"""Replaying a function as a CUDA graph, which launches all its kernels with no Python between them."""

import gc
from collections.abc import Callable

import torch
from torch import Tensor


def replayed(function: Callable[..., Tensor], warm_ups: int = 3) -> Callable[..., Tensor]:
    """`function` with one graph for each shape of its arguments.

    It must not wait for the device, must be safe to repeat, and all other tensors that it uses must stay in place.
    Its compilation and lazy allocation must be over after `warm_ups` calls.
    """
    graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}
    gc.collect()  # An earlier learner's graphs hold their memory until then, and must not be freed during a capture.
    # Graphs reuse a pool's memory only on one stream. Each result is copied out before another graph runs.
    pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def capture(arguments: tuple[Tensor, ...]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        fixed, graph = [argument.clone() for argument in arguments], torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(warm_ups):
                function(*fixed)
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, pool=pool, stream=stream):
            result = function(*fixed)
        return graph, fixed, result

    def replay(*arguments: Tensor) -> Tensor:
        shapes = tuple(argument.shape for argument in arguments)
        if shapes not in graphs:
            graphs[shapes] = capture(arguments)
        graph, fixed, result = graphs[shapes]
        for place, argument in zip(fixed, arguments, strict=True):
            place.copy_(argument)
        graph.replay()
        return result.clone()

    return replay
