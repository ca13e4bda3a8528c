"""Settings, recipes, the optimiser and the one training loop."""
