"""Ways to run a model. No code above this folder depends on which one ran."""
