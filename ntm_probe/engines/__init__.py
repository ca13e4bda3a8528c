"""Ways to run a model. No code above this folder depends on which one ran."""

DEVICES, ENGINES = ("auto", "cpu", "cuda"), ("auto", "fused", "torch")  # Here, they are known without PyTorch.
