"""`check` passes what is right, and names each of the usual mistakes. Each mistake is one edit of the docs' code."""

import pytest

import ntm_probe
from ntm_probe import ProbeError, registry
from tests.pages import mine_source

pytestmark = pytest.mark.usefixtures("own_registry")

THINK = 'return {"controller": self.layers(torch.cat([seen, reads.flatten(1)], -1), state["controller"])}'
NEW = 'self.layers(torch.cat([seen, reads.flatten(1)], -1), state["controller"])'
MISTAKES = [
    ("Reverse", "channels={FLAG: 1}, target=answer", "bits=answer, target=answer", "gives away the target"),
    (
        "Reverse",
        "channels={FLAG: 1}, target=answer",
        "channels={FLAG: -3 * answer[..., 2]}, target=answer",
        "channel 6 gives",
    ),
    ("Reverse", "random_bits(rng,", "random_bits(np.random.default_rng(),", "same seed gave other"),
    ("Reverse", "length[:, None] - 1 - np", "0 * length[:, None] + length.max() - 1 - np", "depends on the batch"),
    ("Reverse", "target=answer", "target=2 * answer - 1", "targets must be bits"),
    ("Reverse", ", target=answer", "", "no scored step"),
    ("Reverse", 'Phase("output"', 'Phase("answer"', "unknown phase 'answer'"),
    ("Reverse", "{FLAG: 1}", "{9: 1}", "IndexError"),
    ("Reverse", '("item", "bit")', '("item",)', "`truth_dims` must name"),
    ("Reverse", '{"length": (1, 8)}', '{"length": 8}', "must be a pair"),
    ("Reverse", "    inputs, outputs, data_bits = BITS + 1, BITS, BITS\n", "", "does not set `inputs`"),
    ("Reverse", "return episodes.changed(", "return episodes or dict(", "changes nothing"),
    ("GRU", THINK, f'return {{"controller": {NEW}[:, 1:]}}', r"controller has shape \(7, 99\).*unit=100"),
    ("GRU", THINK, f'return {{"controller": {NEW} - seen.mean(0)[0]}}', "depend on the others in its batch"),
    ("GRU", THINK, f'return {{"controller": torch.dropout({NEW}, 0.5, True)}}', "is random"),
    ("GRU", THINK, f'self.n = getattr(self, "n", 0) + 1; return {{"controller": {NEW} + self.n}}', "state on itself"),
    ("GRU", THINK, f'return {{"controller": {NEW}, "cell": seen}}', "passes 'cell' through the hook"),
    ("GRU", THINK, f'return {{"controller": {NEW} + (0 * self.layers.bias_hh.sum()).sqrt()}}', "gradient of"),
    ("GRU", "wiring.inputs + wiring.reads", "wiring.inputs", r"RuntimeError.*line \d+"),
    ("Stack", "rows[:, :1])", "rows[:, 0])", r"read_vector has shape \(7, 20\).*read_head=1"),
    ("Stack", 'hook("memory", push', "(push", "memory never passes through the hook"),
    ("Stack", "        return top", "        rows.zero_()\n        return top", "in place"),
    (
        "Stack",
        'top = hook("read_vector", rows[:, :1])',
        'hook("read_vector", top := 1 * rows[:, :1])',
        "before the hook",
    ),
    ("Stack", "raw.softmax(-1)", "raw.sigmoid()", "action is not a distribution"),
    ("Stack", '("move",)', '("moves",)', "dimension 'moves'"),
    ("Stack", '{"action": (1.0', '{"actoin": (1.0', "'actoin', which is not a hook point"),
    ("Stack", "        **ntm_probe.Memory.hooks,\n", "", "every memory has 'read_vector'"),
]


def things(source):
    names = {"__name__": "__main__"}
    exec(compile(source, "mine.py", "exec"), names)
    return names


@pytest.mark.parametrize(("name", "old", "new", "cause"), MISTAKES)
def test_a_mistake_is_named_in_one_line(name, old, new, cause):
    assert old in mine_source()
    with pytest.raises(ProbeError, match=cause) as refusal:
        ntm_probe.check(things(mine_source().replace(old, new))[name])
    assert "\n" not in str(refusal.value)


def test_the_docs_things_and_all_built_in_ones_pass():
    mine = things(mine_source())
    built_in = [thing for kind in ("task", "controller", "memory") for thing in registry.registered(kind).values()]
    assert len(built_in) > 12
    for thing in (*built_in, mine["Reverse"], mine["Stack"](columns=3)):
        ntm_probe.check(thing)


def test_record_checks_a_users_code_before_it_writes(tmp_path, command):
    (file := tmp_path / "mine.py").write_text(mine_source().replace("rows[:, :1])", "rows[:, 0])"))
    code, _, err = command("record", "copy", "--model", "stack-lstm", "--import", file, "--out", tmp_path / "out")
    assert code == 2 and "read_vector has shape" in err and err.count("\n") == 1
    assert not (tmp_path / "out").exists()
    code, out, err = command("check", "--import", file)
    assert code == 2 and "The task reverse passes." in out and "the memory Stack fails" in err
