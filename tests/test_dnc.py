"""The DNC against an independent statement of the paper's equations, and its mechanisms and limits."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ntm_probe
from ntm_probe.engines.choice import make_learner
from ntm_probe.models.memories import dnc
from ntm_probe.training.settings import resolve
from tests.networks import AWKWARD, TASK, jittered

MODEL = jittered({"memory": "dnc", "read_heads": 2} | AWKWARD)
EPISODES = TASK.sample(3, length=3, repeats=2)


def by_content(memory, key, strength):
    scores = np.exp(strength * (memory @ key) / np.sqrt(((memory**2).sum(1) + 1e-8) * (key @ key + 1e-8)))
    return scores / scores.sum()


def replay(episode):
    """Each step's values from the controls alone, in float64, as the paper's Methods have them."""
    memory = episode["initial_memory"].to_numpy().astype(float)
    rows, heads = range(len(memory)), episode.sizes["read_head"]
    usage, write, precedence = np.zeros((3, len(rows)))
    link, read = np.zeros((len(rows), len(rows))), np.zeros((heads, len(rows)))
    for step in range(int(episode["valid"].sum())):
        now = {name: value.to_numpy()[step] for name, value in episode.items() if "step" in value.dims}
        usage = (usage + write - usage * write) * np.prod(1 - now["free_gate"][:, None] * read, 0)
        allocation, free_list = np.zeros(len(rows)), sorted(rows, key=usage.__getitem__)
        for place, row in enumerate(free_list):
            allocation[row] = (1 - usage[row]) * np.prod(usage[free_list[:place]])
        content = by_content(memory, now["write_key"][0], now["write_strength"][0])
        write = now["write_amount"] * (now["allocation_gate"] * allocation + (1 - now["allocation_gate"]) * content)
        memory = memory * (1 - np.outer(write, now["write_erase"])) + np.outer(write, now["write_add"])
        link = link.copy()
        for i in rows:
            for j in rows:
                link[i, j] = 0 if i == j else (1 - write[i] - write[j]) * link[i, j] + write[i] * precedence[j]
        precedence = (1 - write.sum()) * precedence + write
        backward, forward = np.array([link.T @ one for one in read]), np.array([link @ one for one in read])
        found = np.array(
            [by_content(memory, *head) for head in zip(now["read_key"], now["read_strength"], strict=True)]
        )
        read = np.einsum("hm,mhl->hl", now["read_mix"], np.array([backward, found, forward]))
        yield {
            **{"usage": usage, "allocation": allocation, "write_content": [content], "write_weights": [write]},
            **{"memory": memory, "link": link, "precedence": precedence, "read_forward": forward},
            **{"read_backward": backward, "read_content": found, "read_weights": read, "read_vector": read @ memory},
        }


def check_replay(trace):
    for index in range(trace.sizes["episode"]):
        episode = trace.isel(episode=index)
        steps = list(replay(episode))
        assert len(steps) >= 3
        for name in steps[0].keys() & episode.keys():
            np.testing.assert_allclose(
                episode[name][: len(steps)], [one[name] for one in steps], atol=2e-5, err_msg=name
            )


@pytest.mark.parametrize("engine", ["torch", "fused"])
def test_numpy_replays_a_run(engine):
    check_replay(ntm_probe.run(MODEL, EPISODES, keep=MODEL.shapes, engine=engine))


def test_numpy_replays_a_stored_trace_which_has_no_links_by_default(tmp_path):
    changes = {"max_sequences": 200, "locations": 12, "initial_memory": "random", "read_heads": 2}
    recording = ntm_probe.record("copy", "dnc-lstm", seeds=1, set=changes, episodes=3, out=tmp_path, workers=1)
    trace = recording.traces.isel(seed=0).load()
    assert "link" not in trace and {"usage", "read_mix", "read_forward", "read_vector"} <= trace.keys()
    assert trace["mode"].to_numpy().tolist() == ["backward", "content", "forward"]
    check_replay(trace)


@given(st.integers(0, 1000), st.sampled_from([1, 10, 100]), st.sampled_from(["torch", "fused"]))
@settings(derandomize=True, deadline=None, max_examples=20)
def test_weightings_and_links_are_never_negative_and_sum_to_at_most_1(seed, gain, engine):
    """Large weights make every gate exactly 0 or 1 at times, which is where rounding would show."""
    model = jittered({"memory": "dnc", "read_heads": 2, "locations": 9, "units": 8, "head_gain": gain}, seed=seed)
    trace = ntm_probe.run(model, TASK.sample(4, seed, length=6, repeats=3), keep=model.shapes, engine=engine)
    for name, point in model.hooks.items():
        if point.is_normalised:
            assert trace[name].min() >= 0 and trace[name].sum(point.dims[-1]).max() <= 1 + 1e-5, name
    assert trace["link"].sum("location").max() <= 1 + 1e-5
    assert trace["usage"].min() >= 0 and trace["usage"].max() <= 1


def test_the_gradient_of_allocation_at_a_usage_of_0():
    """The order is rows 1, 2 and 0, so the allocation is (1 − u₀)·u₁·u₂, 1 − u₁ and (1 − u₂)·u₁."""
    jacobian = torch.autograd.functional.jacobian(dnc.allocate, torch.tensor([0.5, 0.0, 0.25]))
    assert jacobian.tolist() == [[0, 0.125, 0], [0, -1, 0], [0, 0.75, 0]]


def test_stacked_seeds_get_the_kernels_gradients():
    """This is the engine that trains on a GPU."""
    gradients = []
    for engine in "torch", "fused":
        learner = make_learner([jittered({"memory": "dnc"} | AWKWARD, seed=seed) for seed in (0, 1)], engine)
        next(learner.gradients([EPISODES] * 2, len(EPISODES)))
        gradients.append(learner.gradient)
    np.testing.assert_allclose(*gradients, atol=1e-4)


def test_it_passes_the_check_of_a_users_memory():
    ntm_probe.check(dnc.DncMemory)


@pytest.mark.parametrize("engine", ["torch", "fused"])
def test_content_is_removed_only_after_the_first_output(engine):
    episodes = TASK.sample(5, length=(1, 3), repeats=2)
    intact = ntm_probe.run(MODEL, episodes, engine=engine)
    removed = ntm_probe.run(MODEL, episodes, [ntm_probe.Without(["content", "freeing"])], engine=engine)
    alone = ntm_probe.run(MODEL, episodes, [ntm_probe.Without("content")], engine=engine)
    assert not removed["free_gate"].any()
    for index, first in enumerate(episodes.scored.argmax(1)):
        np.testing.assert_array_equal(alone["logits"][index, : first + 1], intact["logits"][index, : first + 1])
        later = alone.isel(episode=index, step=slice(first + 1, episodes.valid[index].sum()))
        assert (later["allocation_gate"] == 1).all() and not later["read_mix"].sel(mode="content").any()
        shares = intact["read_mix"][index, first + 1].to_numpy() * [1, 0, 1]
        np.testing.assert_allclose(later["read_mix"][0], shares / shares.sum(1, keepdims=True), atol=1e-6)


def test_mechanisms_that_cannot_be_removed_are_refused():
    with pytest.raises(ntm_probe.ProbeError, match="needs until its first output"):
        resolve("copy", {"model": "dnc-lstm", "without": "content"})
    with pytest.raises(ntm_probe.ProbeError, match="links and content cannot all be removed"):
        ntm_probe.run(MODEL, EPISODES, [ntm_probe.Without(["links", "content"])])


def test_a_memory_too_large_for_its_links_is_refused_with_the_estimate(tmp_path):
    with pytest.raises(ntm_probe.ProbeError, match=r"needs about [\d,.]+ GB of memory"):
        ntm_probe.record("copy", "dnc-lstm", seeds=1, set={"locations": 60_000}, out=tmp_path)
    assert not list(tmp_path.iterdir())
    model = jittered({"memory": "dnc"})
    for analysis in ntm_probe.evaluate, ntm_probe.ablate:
        with pytest.raises(ntm_probe.ProbeError, match=r"needs about [\d,.]+ GB of memory|hours"):
            analysis(model, task=TASK, set={"locations": 60_000})
