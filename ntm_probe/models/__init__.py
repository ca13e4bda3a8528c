"""The Neural Turing Machine in PyTorch: the definition that every engine is tested against."""
