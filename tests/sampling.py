"""Large tables of cases, of which an ordinary run takes a part and `pytest --thorough` takes all."""

import pytest


def always_if(is_always_run, cases, name=str):
    """Each case as one parameter."""
    return [
        pytest.param(case, id=name(case), marks=() if is_always_run(case) else pytest.mark.thorough) for case in cases
    ]
