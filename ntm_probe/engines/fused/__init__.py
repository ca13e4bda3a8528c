"""The CPU engine: whole episodes, forward and backward, in compiled code."""
