"""The paper's claims, each with a causal test. A claim about a task is one file in the folder of that task."""
