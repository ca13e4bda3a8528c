"""Claims, each with a causal test. A built-in claim about a task is one file in the folder of that task."""
