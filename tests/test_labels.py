"""An xarray means the same after it has been cut, sorted or transposed, or else it is refused with the cause."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ntm_probe
from ntm_probe import Add, Mean, Noise, Patch, Pin, ProbeError, Resample, Roll, Scale, Set, SetRows, SwapRows, WipeRows
from tests.networks import build_network

COPY = ntm_probe.get_task("copy")
SMALL = {"locations": 7, "columns": 5, "units": 6, "read_heads": 2, "initial_memory": "random", "weight_gain": 2}
MODEL = build_network(COPY, SMALL, seed=1000)


def episodes_of(*lengths, seed=0):
    return COPY.build({"length": np.array(lengths)}, COPY.draw(np.random.default_rng(seed), np.array(lengths)))


EPISODES = episodes_of(4, 2, 4, 3)


def run(*interventions, episodes=EPISODES):
    return ntm_probe.run(MODEL, episodes, interventions, with_memory=True, engine="torch")


OWN, OTHER = run(), run(episodes=episodes_of(4, 2, 4, 3, seed=1))
LONGER, SHORTER = (run(episodes=episodes_of(*lengths, seed=2)) for lengths in [(6, 5, 4, 7), (2, 2, 3, 2)])
PLACES = OTHER.read_content.sel(read_head=0).argmax("location")


def jumbled(data, seed=0):
    """In another order along every dimension, and with the dimensions reversed."""
    rng = np.random.default_rng(seed)
    orders = {
        dim: np.roll(np.arange(size), 1) if seed == 0 else rng.permutation(size) for dim, size in data.sizes.items()
    }
    return data.isel(orders).transpose()


USES = {
    "value": lambda as_given: Set("controller", as_given(OTHER.controller)),
    "offsets": lambda as_given: Set("read_shift", as_given(OTHER.read_shift)),
    "factor": lambda as_given: Scale("read_key", as_given(OTHER.read_key), head=[1, 0], episode=[3, 1]),
    "deviation": lambda as_given: Noise("controller", as_given(abs(OTHER.controller))),
    "rows": lambda as_given: SetRows([5, 1], as_given(OTHER.memory), step=2),
    "source": lambda as_given: Patch("state", as_given(OTHER), step=3),
    "source by phase": lambda as_given: Patch("read_vector", as_given(LONGER), phase="output"),
    "from_step": lambda as_given: Patch("memory", OTHER, from_step=as_given(OTHER.length), step=1),
    "where": lambda as_given: Mean("controller", where=as_given(OWN.scored)),
    "episode mask": lambda as_given: Resample("controller", episode=as_given(OWN.length < 4)),
    "unit mask": lambda as_given: Add("controller", 1, unit=as_given(OWN.unit < 2)),
    "step mask": lambda as_given: Add("controller", 1, step=as_given(OWN.step < 2)),
    "own steps": lambda as_given: Add("controller", 1, step=as_given(OWN.length)),
    "own rows": lambda as_given: WipeRows(as_given(OWN.length)),
    "swapped rows": lambda as_given: SwapRows(as_given(OWN.length), 0, step=1),
    "pin": lambda as_given: Pin("read_weights", as_given(PLACES)),
    "roll": lambda as_given: Roll("read_weights", as_given(PLACES)),
}


@pytest.mark.parametrize("use", USES)
@settings(max_examples=2, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000))
def test_order_does_not_matter_to_an_intervention(use, seed):
    expected = run(USES[use](lambda data: data))
    xr.testing.assert_identical(run(USES[use](lambda data: jumbled(data, seed))), expected)
    assert not expected.equals(OWN)


@pytest.mark.parametrize("order", [[3, 0, 5, 1, 2, 4], [4, 1]])
def test_each_unit_gets_its_own_value_whatever_the_selector_s_order(order):
    for value in OTHER.controller, OTHER.controller.sel(unit=sorted(order)):
        assert_array_equal(
            run(Set("controller", value, unit=order)).controller[..., order], OTHER.controller[..., order]
        )


@pytest.mark.parametrize(
    "cut",
    [
        Patch("read_vector", OTHER.sel(step=slice(2, None)), step=8),
        Patch("read_vector", OTHER.read_vector.sel(step=[8, 3]), from_step=8, step=8),
        Patch("read_vector", OTHER.sel(episode=[2, 0]), step=8),
        Patch("read_vector", OTHER.sel(step=slice(7, None)), phase="output", step=3),
        Patch("read_vector", OTHER.where(OTHER.scored, drop=True), step=8),
        Patch("read_vector", OTHER, where=OWN.scored.sel(step=[8])),
        Set("read_vector", OTHER.read_vector.sel(step=[8]), step=8),
    ],
)
def test_a_cut_array_keeps_its_steps_and_episodes(cut):
    expected = OWN.read_vector.copy()
    expected[:, 8] = OTHER.read_vector[:, 8]
    assert_array_equal(run(cut).read_vector, expected)


@pytest.mark.parametrize(
    "intervention, cause",
    [
        (Set("controller", OTHER.controller.sel(step=[0]), step=5), "has no step 5"),
        (Set("controller", OTHER.controller.sel(unit=[0, 1]), unit=[2, 3]), "has no unit 2"),
        (Set("controller", OTHER.controller.sel(episode=[1])), "has no episode 0"),
        (Set("controller", OTHER.controller.sel(episode=[0, 0, 1, 2])), "episode 0 more than once"),
        (Set("controller", OTHER.controller.assign_coords(episode=[4, 5, 6, 7])), "has episode 4"),
        (Set("controller", LONGER.controller, phase="output"), "has step 9"),
        (Pin("read_weights", PLACES.sel(step=[3])), "has no step 0"),
        (WipeRows(OWN.length.sel(episode=[1])), "has no episode 0"),
        (Set("controller", 0, unit=OWN.step < 2), "must lie along unit"),
        (Patch("memory", OTHER.sel(step=slice(2, None)), step=1), "has no step 1; choose from 2 to 8"),
        (Patch("memory", SHORTER, phase="output"), "has 2 steps of phase 'output', and this one has 4"),
        (Patch("memory", LONGER.memory, phase="output"), "no phases to match"),
        (Patch("memory", SHORTER.memory.values, phase="output", step=0), "no phases to match"),
        (Patch("memory", LONGER.sel(step=slice(8, None)), phase="output"), "has been cut"),
        (Patch("memory", LONGER.sel(step=slice(0, 12)), phase="output", step=-1), "has been cut"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_labels_that_do_not_fit_are_refused(intervention, cause):
    with pytest.raises(ProbeError, match=cause):
        run(intervention)


@pytest.mark.parametrize(
    "source, step, taken",
    [(LONGER, None, None), (SHORTER, slice(0, 2), slice(0, 2)), (LONGER, -1, [-1]), (SHORTER, [0, -1], [0, -1])],
)
def test_a_patch_from_episodes_of_other_sizes_matches_by_phase(source, step, taken):
    patched = run(Patch("logits", source, phase="output", step=step))
    for episode, length in enumerate(EPISODES.sizes["length"]):
        got, wanted = (one.logits.values[episode, one.scored.values[episode]] for one in (patched, source))
        assert_array_equal(got[taken or slice(length)], wanted[taken or slice(length)])


def test_a_patch_matches_phases_that_recur():
    recall = ntm_probe.get_task("recall")
    model, episodes = build_network(recall, SMALL, 1000), recall.sample(1, items=2)
    source = ntm_probe.run(model, recall.sample(1, items=4), engine="torch")
    for phase in recall.phases:
        patched = ntm_probe.run(model, episodes, [Patch("logits", source, phase=phase)], engine="torch")
        got, wanted = (one.logits.values[one.phase.values == phase] for one in (patched, source))
        assert_array_equal(got, wanted[: len(got)])


@given(*[st.lists(st.integers(0, 2), min_size=1, max_size=12)] * 2)
def test_interleaved_phases_match_in_their_own_order(own, other):
    from ntm_probe.tasks.phases import match_steps

    waiting = {code: [step for step, one in enumerate(other) if one == code] for code in own}
    expected = [waiting[code].pop(0) if waiting[code] else -1 for code in own]
    assert match_steps(np.array([[*own, -1]]), np.array([[*other, -1]])).tolist() == [[*expected, -1]]


def test_tracks_follow_the_labels():
    tracks = ntm_probe.track(OWN)
    xr.testing.assert_allclose(ntm_probe.track(jumbled(OWN)).sortby("episode"), tracks, atol=1e-4)
    cut = ntm_probe.track(OWN.sel(step=[1, 2, 4]))
    assert cut.read_move.sel(step=[1, 4]).isnull().all()
    xr.testing.assert_allclose(cut.sel(step=2), tracks.sel(step=2), atol=1e-4)


@pytest.mark.parametrize("function", [ntm_probe.track, ntm_probe.explore])
@pytest.mark.parametrize(
    "cut, cause",
    [
        ({"location": slice(2, None)}, "every location"),
        ({"location": slice(0, 3)}, "every location"),
        ({"offset": [0]}, "every offset"),
        ({"read_head": 1}, "no dimension read_head"),
    ],
)
def test_what_needs_whole_weightings_refuses_cut_ones(function, cut, cause):
    with pytest.raises(ProbeError, match=cause):
        function(OWN.sel(cut))


def images(figure):
    return [(axes.get_title("left"), axes.images[0].get_array().tolist()) for axes in figure.axes if axes.images]


def test_pictures_follow_the_labels():
    expected = images(ntm_probe.plot_episode(OWN, 3))
    assert images(ntm_probe.plot_episode(jumbled(OWN), 3)) == expected
    assert images(ntm_probe.plot_episode(OWN.sel(episode=[3]))) == expected
    assert ntm_probe.explore(jumbled(OWN), 3) == ntm_probe.explore(OWN, 3)

    figure = ntm_probe.plot_episode(OWN.sel(step=slice(3, None), read_head=[1]))
    assert figure.axes[0].get_xlim() == (2.5, 8.5) and figure.axes[0].lines[0].get_xdata()[0] == 3.5
    assert "Read weighting, head 1" in dict(images(figure))
    for draw, cause in [
        (lambda: ntm_probe.plot_episode(OWN.sel(episode=[2, 3]), 0), "episode must be from 2 to 3"),
        (lambda: ntm_probe.plot_episode(OWN.sel(step=[0, 4])), "steps that follow each other"),
        (lambda: ntm_probe.explore(OWN.sel(step=slice(3, None))), "every step"),
    ]:
        with pytest.raises(ProbeError, match=cause):
            draw()


def test_the_equations_follow_the_labels():
    last, now = OWN.sel(episode=0, step=2), jumbled(OWN.sel(episode=0, step=3))
    parameters = [now[f"read_{name}"] for name in ("key", "strength", "gate", "shift", "sharpness")]
    stages = ntm_probe.address(last.memory, last.read_weights, *parameters)
    assert_allclose(stages.weights, OWN.read_weights[0, 3], atol=1e-5)
    assert_allclose(ntm_probe.read(jumbled(last.memory), stages.weights), OWN.read_vector[0, 3], atol=1e-5)
    written = ntm_probe.write(last.memory, now.write_weights, now.write_erase, now.write_add)
    assert_allclose(written, OWN.memory[0, 3], atol=1e-5)
    heights = [
        [[bar.get_height() for bar in axes.patches] for axes in ntm_probe.plot_address(one).axes]
        for one in (stages, jumbled(stages))
    ]
    assert heights[0] == heights[1]
    assert ntm_probe.read(last.memory.sel(column=[3, 1]), stages.weights).column.values.tolist() == [1, 3]
    with pytest.raises(ProbeError, match="key has column 0 to 1, but an earlier argument has 3 to 4"):
        ntm_probe.address(last.memory.sel(column=[3, 4]), key=now.read_key.sel(column=[0, 1]))


def test_probes_follow_the_labels():
    def fit(as_given):
        target, baseline = (lambda episodes, name=name: as_given(OWN[name][..., 0]) for name in ("controller", "input"))
        return ntm_probe.fit_probe(MODEL, EPISODES, "controller", target, baselines={"input": baseline})

    plain, labelled = fit(np.asarray), fit(jumbled)
    assert (labelled.score, labelled.baselines) == (plain.score, plain.baselines)
    assert_array_equal(plain.edit(jumbled(OWN.length)).value, plain.edit(OWN.length.values).value)
