"""Models from elsewhere: state under their own names, reads after the write, and `save`."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

import ntm_probe
from ntm_probe import ProbeError, registry
from ntm_probe.models.memories.ntm import NtmMemory

pytestmark = pytest.mark.usefixtures("own_registry")
TASK = ntm_probe.get_task("copy")


class Foreign(ntm_probe.Controller):
    """An LSTM whose heads are driven by its cell, as some public NTMs' are."""

    inputs, outputs, emits_from = 9, 8, ("controller", "cell")

    def __init__(self, units, columns=4, gain=1.0):
        super().__init__()
        self.lstm, self.out, self.gain = nn.LSTMCell(9 + columns, units), nn.Linear(units + columns, 8), gain
        self.points = NtmMemory(columns=columns).hook_points()
        self.maps = nn.ModuleDict(
            {
                name: nn.Linear(units, self.points.shapes[name][-1])
                for name, point in self.points.items()
                if point.activation
            }
        )

    def initial_state(self):
        zeros = torch.zeros(self.lstm.hidden_size)
        return {"controller": zeros, "cell": zeros, "clock": torch.zeros(1)}

    def think(self, seen, reads, state):
        hidden, cell = self.lstm(torch.cat([seen, reads.flatten(1)], -1), (state["controller"], state["cell"]))
        return {"controller": hidden, "cell": cell, "clock": state["clock"] + 1}

    def emit(self, controller, cell):
        raw = {name: layer(self.gain * cell).view(-1, *self.points.shapes[name]) for name, layer in self.maps.items()}
        return {name: self.points[name].activation(value) for name, value in raw.items()}

    def answer(self, controller, reads):
        return self.out(torch.cat([controller, reads.flatten(1)], -1))


def foreign(seed=0, units=5, **options):
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return ntm_probe.NTM(Foreign(units, gain=3.0), torch.randn(6, 4), **options)


def test_state_under_its_own_names_is_traced_patched_and_seen_by_emit():
    model, episodes = foreign(), TASK.sample(3, length=2)
    ntm_probe.check(model)
    trace = ntm_probe.run(model, episodes)
    assert trace["cell"].dims == trace["controller"].dims and trace["clock"][0, :, 0].values.tolist() == [1, 2, 3, 4, 5]
    assert {"cell", "clock", "memory"} <= set(model.hooks.state)
    blank = ntm_probe.run(model, episodes, [ntm_probe.Set("cell", 0, step=2)])
    assert_allclose(blank["write_add"][0, 2, 0], model.controller.maps["write_add"].bias.tanh().detach(), atol=1e-6)
    assert ntm_probe.run(model, episodes, [ntm_probe.Without("recurrence")])["clock"].max() == 1


@pytest.mark.parametrize("after", [False, True])
def test_reads_see_the_memory_before_or_after_the_write(after):
    model = foreign(reads_after_write=after)
    trace = ntm_probe.run(model, TASK.sample(1, length=3), with_memory=True).isel(episode=0, read_head=0)
    memory = trace["memory"].values if after else np.concatenate([[trace["initial_memory"]], trace["memory"][:-1]])
    assert_allclose(trace["read_vector"], np.einsum("sl,slc->sc", trace["read_weights"], memory), atol=1e-5)
    key = trace["read_key"].values
    cosine = (
        np.einsum("sc,slc->sl", key, memory) / np.linalg.norm(memory, axis=2) / np.linalg.norm(key, axis=1)[:, None]
    )
    assert_allclose(
        trace["read_content"], torch.tensor(trace["read_strength"].values[:, None] * cosine).softmax(1), atol=1e-5
    )
    assert model.hooks.writes_first == after


def test_saved_models_come_back_the_same_and_go_through_the_commands(tmp_path, command):
    models = {7: foreign(7, reads_after_write=True), 3: foreign(3, reads_after_write=True)}
    ntm_probe.save({7: models[7]}, task="copy", out=tmp_path, name="theirs", episodes=2)
    path = ntm_probe.save(models, task=TASK, out=tmp_path, name="theirs").path
    recording, episodes = ntm_probe.load(path), TASK.sample(2)
    assert recording.seeds == [3, 7] and recording.settings.model == "ntm-foreign"
    for seed, model in models.items():
        expected = ntm_probe.run(model, episodes)["logits"]
        assert_allclose(ntm_probe.run(recording.model(seed), episodes)["logits"], expected, atol=1e-6)
        assert_allclose(recording.traces["logits"].sel(seed=seed), expected, atol=1e-6)
    stored = ntm_probe.summary(recording)
    assert stored["status"].tolist() == ["saved"] * 2 and stored[["solved_at", "sequences"]].isna().all(axis=None)
    assert command("evaluate", path, "--at", "length=3", "--episodes", 2)[0] == 0

    del registry._registered["controller"]["foreign"]
    assert command("summary", path)[0] == 0
    code, _, err = command("evaluate", path)
    assert code == 2 and "the model 'ntm-foreign'" in err and "--import" in err


def test_a_built_in_model_that_was_trained_further_is_saved_for_the_kernel(tmp_path, published):
    model = ntm_probe.load(published / "sort" / "ntm-lstm").model(0)
    model.controller.output.bias.data += 0.01
    recording = ntm_probe.save(model, "sort", out=tmp_path, episodes=0)
    assert recording.provenance["engine"].tolist() == ["fused"] and ntm_probe.summary(recording)["solved"].all()
    assert torch.equal(recording.model(0).controller.output.bias, model.controller.output.bias)


def test_what_could_not_be_read_back_is_refused_and_nothing_is_lost(tmp_path):
    altered = foreign()
    altered.controller.gain = 9.0  # Not an argument that it was built with, and not in its state_dict.
    for models, cause in [
        (altered, "cannot be built again.*other outputs"),
        ([foreign(), foreign(units=6)], "units is both 5 and 6"),
        (foreign().controller, "ntm_probe.NTM"),
        ({"a": foreign()}, "a seed is a whole number"),
        ([], "none was given"),
    ]:
        with pytest.raises(ProbeError, match=cause):
            ntm_probe.save(models, "copy", out=tmp_path)
    with pytest.raises(ProbeError, match="9 inputs"):
        ntm_probe.save(foreign(), "recall", out=tmp_path)
    assert not list(tmp_path.iterdir())

    kept = ntm_probe.save(foreign(1), "copy", out=tmp_path, episodes=0)
    weights = kept.weights(0)
    with pytest.raises(ProbeError, match="another model as seed 0"):
        ntm_probe.save(foreign(2), "copy", out=tmp_path)
    assert ntm_probe.load(kept.path).weights(0) == weights


def test_models_in_memory_have_the_summary_that_they_have_once_saved(published, tmp_path):
    models = {7: ntm_probe.load(published / "copy" / "ntm-lstm").model(0)}
    saved, in_memory = ntm_probe.save(models, "copy", out=tmp_path, episodes=0), ntm_probe.summary(models, task="copy")
    assert in_memory[["seed", "solved"]].values.tolist() == [[7, True]]
    assert_allclose(in_memory["cost"], ntm_probe.summary(saved)["cost"])
