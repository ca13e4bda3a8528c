import io
from xml.etree import ElementTree

import matplotlib
import pytest
import seaborn

from ntm_probe import ProbeError
from ntm_probe.figures import style

NAMES = ["<b>a&b $x$", "=1+1", "복사 실험", r"$\broken{$"]


@style.styled()
def bars():
    figure = style.new_figure()
    axes = figure.subplots()
    seaborn.barplot(x=NAMES, y=[0.01, 1, 100, 10_000], hue=NAMES, palette=style.colours(NAMES), ax=axes)
    axes.set_yscale("log")
    return figure


def texts(svg):
    return {element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def test_names_stay_literal_and_log_ticks_are_plain_numbers(caplog):
    assert {*NAMES, "0.01", "1", "10,000"} <= texts(style.to_bytes(bars(), "svg"))
    assert not caplog.records


def test_a_figure_keeps_the_style_when_the_user_saves_it():
    buffer = io.BytesIO()
    bars().savefig(buffer, format="png")  # Parsing the last name as mathematics would raise.
    assert buffer.getvalue().startswith(b"\x89PNG")


def test_the_users_settings_neither_change_nor_leak_in():
    plain = style.to_bytes(bars(), "svg")
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black", "text.usetex": True}):
        before = matplotlib.rcParams.copy()
        assert style.to_bytes(bars(), "svg") == plain
        assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("new/a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_save_goes_by_the_ending(tmp_path, name, start):
    assert style.save(bars(), tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(("name", "cause"), [("a.jpg", ".png, .svg"), ("d.png", "is a folder"), ("f/a.png", "not a")])
def test_bad_paths_are_refused(tmp_path, name, cause):
    (tmp_path / "d.png").mkdir()
    (tmp_path / "f").touch()
    with pytest.raises(ProbeError, match=cause):
        style.check_figure_path(tmp_path / name)


def test_the_style_is_seaborns():
    with style.styled():
        assert seaborn.color_palette() == seaborn.color_palette("colorblind")
        for key in ("text.color", "axes.axisbelow", "xtick.direction", "patch.edgecolor"):
            assert matplotlib.rcParams[key] == seaborn.axes_style("ticks")[key]


def test_each_model_has_one_colour():
    names = ["a", "lstm", "b", "ntm-lstm", "c"]
    with style.sharing_colours({name: name for name in names}) as shared:
        assert len(set(shared.values())) == len(names)
        assert all(style.colours([name]) == {name: shared[name]} for name in names)
    assert style.colours(["lstm"])["lstm"] == shared["lstm"]
