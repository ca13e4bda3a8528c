"""A user's claim: where it applies, how it is printed, and what its mistakes get. Each is an edit of the docs' code."""

from xml.etree import ElementTree

import pytest

import ntm_probe
from ntm_probe import ProbeError
from ntm_probe.claims.copy.sharpening import Sharpening
from ntm_probe.figures.style import to_bytes
from ntm_probe.training.settings import resolve
from tests.pages import mine_source

pytestmark = pytest.mark.usefixtures("own_registry")

RIVALS = '    rivals = {"elsewhere": "the answer does not follow the memory"}\n'
RETURN = 'return xr.Dataset({"follows": follows})'
MISTAKES = [
    (RETURN, "return 1 / 0", r"ZeroDivisionError.*mine.py, line \d+"),
    (RETURN, 'return {"follows": follows}', "must return a Dataset, not a dict"),
    (RETURN, 'return xr.Dataset({"follows": follows, "score": 1})', "its own 'score'"),
    ("return ntm_probe.Finding(", "return dict(name=", "must return a Finding, not a dict"),
    ('else "elsewhere"', 'else "elsewere"', "unknown mechanism 'elsewere' .did you mean 'elsewhere'"),
    ('"reverse-in-memory", "reverse"', '"reverse-in-memory", "revrse"', "unknown task 'revrse' .did you mean"),
    ('name, task = "reverse-in-memory", "reverse"', 'name = "reverse-in-memory"', "does not set `task`"),
    ("    statement =", "    says =", "does not set `statement`"),
    (RIVALS, '    rivals = ["elsewhere"]\n', "`rivals` must be a dictionary"),
    (RIVALS, RIVALS + '    needs = "memory"\n', "`needs` must be a list"),
    (RIVALS, RIVALS + '    sentence = "{folows}"\n', "KeyError: 'folows'"),
    (RIVALS, RIVALS + '    figure = [ntm_probe.Dots({"folows": ""})]\n', "`figure` shows 'folows'"),
]


def things(old="", new=""):
    assert old in mine_source()
    names = {"__name__": "__main__"}
    exec(compile(mine_source().replace(old, new), "mine.py", "exec"), names)
    return names


def untrained(task, model):
    return resolve(task, {"model": model, "units": 4, "locations": 24}).build(0)


def texts(figure):
    return [text.text for text in ElementTree.fromstring(to_bytes(figure, "svg")).iterfind(".//{*}text")]


@pytest.mark.parametrize(("old", "new", "cause"), MISTAKES)
def test_a_mistake_gets_one_line_from_check_and_from_test(old, new, cause):
    claim = things(old, new)["InMemory"]
    for use in lambda: ntm_probe.check(claim), lambda: ntm_probe.test(untrained("reverse", "stack-ff"), task="reverse"):
        with pytest.raises(ProbeError, match=f"the claim 'reverse-in-memory' fails.*{cause}") as refusal:
            use()
        assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (RIVALS, RIVALS + '    needs = ["read_wieghts"]\n', "no registered memory has all that it `needs`"),
        (RETURN, 'return xr.Dataset({"follows": np.random.default_rng().random()})', "differently each time"),
    ],
)
def test_check_finds_what_a_test_would_let_pass(old, new, cause):
    with pytest.raises(ProbeError, match=cause):
        ntm_probe.check(things(old, new)["InMemory"])


def test_a_claim_that_a_model_has_no_parts_for_is_no_evidence_and_says_why():
    things()
    table = ntm_probe.test(untrained("copy", "stack-ff"), task="copy", all_seeds=True, episodes=8).set_index("claim")
    assert table.loc["copy-capacity", "mechanisms"] == "fails-task 1"  # It needs only rows, so it is tried.
    others = table.drop("copy-capacity")
    assert set(others["mechanisms"]) == {"does-not-apply 1"} and set(others["seeds"]) == {0}
    assert "the model has no read_weights" in others.loc["copy-array", "reason"]
    assert "sharpen" in others.loc["copy-sharpening", "reason"]


def test_a_claim_about_one_memory_is_listed_only_for_that_memory():
    claim = things(RIVALS, RIVALS + '    memory, needs = "stack", ["popping"]\n')["InMemory"]
    assert len(ntm_probe.test(untrained("reverse", "stack-ff"), task="reverse")) == 1
    with pytest.raises(ProbeError, match="no claim about reverse"):
        ntm_probe.test(untrained("reverse", "ntm-ff"), task="reverse")
    assert "has no popping" in ntm_probe.test(untrained("reverse", "ntm-ff"), claim, "reverse").loc[0, "reason"]


def test_a_users_claim_is_not_the_papers_and_its_text_stays_text(command, tmp_path):
    awkward = r"<b>{x} $\frac$ & 100%"
    source = mine_source().replace("The items wait in the memory", awkward.replace("\\", "\\\\"))
    source = source.replace('"elsewhere"', repr(awkward)).replace('"follows": follows', '"follows": follows, "$a": 2')
    (file := tmp_path / "mine.py").write_text(source, "utf-8")
    ntm_probe.registry.import_code(str(file))
    recording = ntm_probe.save([untrained("reverse", "stack-ff")], "reverse", out=tmp_path, name="own", episodes=0)
    code, out, err = command("test", recording.path, "--all-seeds", "-o", tmp_path / "out.svg")
    assert code == 0 and f"It says: {awkward}" in out and "$a is 2" in out
    saved = [path.read_text("utf-8") for path in tmp_path.glob("out*") if path.suffix != ".nc"]
    assert len(saved) == 4 and not any("paper" in text for text in [out, err, command("test", "--help")[1], *saved])
    drawn = texts(ntm_probe.plot_claim(ntm_probe.examine(recording, all_seeds=True), "reverse-in-memory"))
    assert {"follows", "$a"} <= set(drawn) and any(awkward in text for text in drawn)


def test_a_variation_on_a_built_in_claim_is_the_users_own():
    class Stricter(Sharpening):
        name = "stricter"

    table = ntm_probe.test(untrained("copy", "ntm-ff"), [Stricter, "copy-sharpening"], "copy")
    assert table["where"].tolist() == ["", "the NTM paper, §4.1"]


@pytest.mark.parametrize(
    ("task", "claim", "finding"),
    [
        ("copy", "copy-array", "fails-task"),
        ("copy", "copy-rewind", "does-not-apply"),
        ("repeat-copy", "repeat-loop", "fails-task"),
        ("recall", "recall-lookup", "does-not-apply"),
    ],
)
def test_a_claim_about_any_heads_is_tried_on_a_dnc(task, claim, finding):
    assert ntm_probe.examine(untrained(task, "dnc-ff"), claim, task, episodes=8).seeds.loc[0, "mechanism"] == finding
