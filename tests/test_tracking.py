"""Head tracking, against programs whose every move is known."""

import numpy as np
import pytest
import xarray as xr

import ntm_probe
from ntm_probe.models.scripted import build_script
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.training.settings import resolve
from tests.networks import build_network

COPY = ntm_probe.get_task("copy")


@pytest.mark.parametrize("seed", [0, 1])
def test_positions_and_moves_wrap_around(seed):
    model = build_script("scripted-wait", ScriptSettings(locations=8), seed)
    tracks = ntm_probe.track(ntm_probe.run(model, COPY.sample(1, length=10))).isel(episode=0, write_head=0)
    expected = [model.controller.location(step + 1) for step in range(10)]
    assert np.allclose((tracks.write_position[:10] - expected + 4) % 8, 4, atol=0.01)
    assert np.allclose(tracks.write_move[1:10], model.controller.direction, atol=0.01)
    assert np.allclose(tracks.write_move[10:], 0, atol=0.01) and tracks.write_focus.min() > 0.99


def test_each_mode_is_told_apart():
    models = [build_script(f"scripted-{name}", ScriptSettings(), 0) for name in ("rewind", "chain")]
    table = ntm_probe.track_heads(models, "copy", at={"length": 5}, episodes=2).set_index(["seed", "head", "phase"])
    assert table.loc[(0, "read 0", "delimiter"), "content-shift"] == 1
    assert table.loc[(0, "read 0", "output"), ["location", "steps"]].tolist() == [1, 5]
    assert table.loc[(1, "read 0", "output"), "content"] == 1


def test_an_open_gate_on_a_flat_content_weighting_is_not_content_addressing():
    model = build_script("scripted-wait", ScriptSettings(), 0)
    tracks = ntm_probe.track(ntm_probe.run(model, COPY.sample(1, length=4), [ntm_probe.Set("read_gate", 0.7)]))
    assert (tracks.read_mode == "location").all() and tracks.read_by_content.max() < 0.1


def test_padding_is_blank_and_leading_dimensions_are_kept():
    trace = ntm_probe.run(build_script("scripted-rewind", ScriptSettings(), 0), COPY.sample(4, length=(1, 6)))
    tracks = ntm_probe.track(xr.concat([trace, trace], "seed", data_vars="all"))
    assert tracks.read_focus.dims == ("seed", "episode", "step", "read_head") and not trace.valid.all()
    assert (tracks.read_focus.notnull() == trace.valid).all() and ((tracks.read_mode != "") == trace.valid).all()


def test_a_model_with_no_heads_is_refused():
    trace = ntm_probe.run(build_network(COPY, {"read_heads": 0, "write_heads": 0}, 0), COPY.sample(1))
    with pytest.raises(ntm_probe.ProbeError, match="model with heads"):
        ntm_probe.track(trace)


def test_stored_traces_are_tracked_like_fresh_ones(tmp_path):
    traces = ntm_probe.record(
        "copy", model="scripted-rewind", seeds=2, set={"locations": 24}, episodes=2, out=tmp_path, quiet=True
    ).traces
    tracks = ntm_probe.track(traces)
    assert ((tracks.read_mode == "content-shift") == (tracks.phase == "delimiter")).all()


def test_a_dnc_is_tracked_by_its_own_modes():
    model = resolve("copy", {"model": "dnc-ff", "units": 4, "locations": 8}).build(0)
    held = {"allocation_gate": 1, "write_amount": 1, "free_gate": 0, "read_mix": [0, 1, 0]}
    edits = [ntm_probe.Set(hook, value) for hook, value in held.items()]
    edits.append(ntm_probe.Set("read_mix", [0, 0, 1], step=4))
    tracks = ntm_probe.track(ntm_probe.run(model, COPY.sample(1, length=2), edits, engine="torch")).squeeze()
    assert np.allclose(tracks.write_position, range(5), atol=1e-3) and (tracks.write_mode == "allocation").all()
    assert tracks.read_mode.values.tolist() == ["content"] * 4 + ["forward"]
    table = ntm_probe.track_heads(model, "copy", at={"length": 2}, episodes=1).set_index("head")
    assert np.allclose(table.loc["read 0", ["backward", "content", "forward"]].sum(axis=1), 1)
