"""The evidence for each claim about n-grams."""

import xarray as xr
from matplotlib.figure import Figure

from ntm_probe.claims.ngrams.bayes import CLOSE, REACHES
from ntm_probe.claims.ngrams.histories import HISTORIES
from ntm_probe.figures.bayes import plot_bayes
from ntm_probe.figures.claims import draw_conditions
from ntm_probe.figures.style import BLUE, INK, RED, new_figure, styled


@styled()
def plot_table(measured: xr.Dataset) -> Figure:
    figure, one = new_figure(10, 3.3), measured.isel(seed=measured["solved"].values.argmax())
    rows, moves, numbers = figure.subplots(1, 3)
    weights = one["read_weights"].dropna("location")
    image = rows.imshow(weights, aspect="auto", vmin=0, vmax=1, cmap="Blues", interpolation="nearest")
    figure.colorbar(image, aspect=30)
    rows.set(title=f"Seed {one['seed'].item()}: read weights", xlabel="location", ylabel="context")
    image = moves.imshow(one["follows_row"], aspect="auto", vmin=0, vmax=1, cmap="Reds", interpolation="nearest")
    figure.colorbar(image, aspect=30)
    moves.set(title="Following the donor's row", xlabel="context predicted", ylabel="context whose row is replaced")
    labels = {
        "follows": "follows the donor's row",
        "unused_row": "… an unused row",
        "follows_controller": "… the donor's controller",
        "spill": "others move (contexts' worth)",
        "spill_beyond_sharers": "… those on other rows",
        "written_next": "read, then written",
    }
    draw_conditions(numbers, measured, labels, "share")
    return figure


@styled()
def plot_counter(measured: xr.Dataset) -> Figure:
    figure = new_figure(10, 4.3)
    predictions, numbers = figure.subplots(1, 2)
    names = [name for name in HISTORIES if name != "host"]
    for variable, colour, offset in (("prediction", BLUE, -0.17), ("prediction_by_row", RED, 0.17)):
        for seed, values in enumerate(measured[variable].sel(history=names).values):
            label = None if seed else {"prediction": "in its own episode"}.get(variable, "through its row")
            predictions.plot(values, [n + offset for n in range(len(names))], ".", color=colour, label=label)
    outcomes = [HISTORIES[name].replace(".", "").replace("a", "0").replace("b", "1") for name in names]
    bayes = [(one.count("1") + 0.5) / (len(one) + 1) for one in outcomes]
    predictions.plot(bayes, names, "|", color=INK, markersize=14, label="Bayes")
    predictions.set(title="After a context's history", xlabel="predicted chance of a 1", xlim=(0, 1))
    predictions.set_ylim(len(names) - 0.5, -0.5)
    figure.legend(loc="outside lower left", ncols=3, handletextpad=0)
    probed = {
        f"{kind}_{name}": measured[f"probe_{kind}"].sel(probed=name, drop=True)
        for kind in ("score", "gain")
        for name in ("ones", "log_count", "ratio")
    }
    labels = {
        "carried": "effect carried by the row",
        "recency": "effect of order among 8 (Bayes 0)",
        "centrality": "… inside against outside",
        "long_recency": "… among 20",
        "fading": "step at (4, 4) ÷ at (1, 1) (Bayes 0.4)",
        "ageing": "step late ÷ early (Bayes 1)",
        "score_ones": "probe for ones: R²",
        "gain_ones": "… gain over baselines",
        "score_log_count": "probe for the log count: R²",
        "gain_log_count": "… gain over baselines",
        "score_ratio": "probe for the ratio: R²",
        "gain_ratio": "… gain over baselines",
        "edit_slope": "… slope of an edit along it",
    }
    draw_conditions(numbers, measured.assign(probed), labels, "ratio, or R²")
    return figure


@styled()
def plot_excess(measured: xr.Dataset) -> Figure:
    figure = plot_bayes(measured.assign_attrs(margin=REACHES))
    bar = [axes.axhline(CLOSE, color=RED, linewidth=0.8, linestyle="--") for axes in figure.axes][-1]
    figure.axes[-1].legend([bar], [f"close: under {CLOSE:g} bits"], loc="lower left", bbox_to_anchor=(0, 1))
    figure.axes[0].set_yscale("symlog", linthresh=REACHES)  # The panels share it.
    figure.axes[0].set_ylim(0, 2 * max(CLOSE, float(measured["excess_cost"].max())))
    return figure


PLOTS = {"ngram-table": plot_table, "ngram-counter": plot_counter, "ngram-bayes": plot_excess}
