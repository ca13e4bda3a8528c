"""Interventions: values that change what a hook point holds, for one run."""
