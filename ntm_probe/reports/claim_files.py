"""The files that `test -o` writes: figures, verdicts and each seed's measurements."""

from pathlib import Path

from ntm_probe.claims.verdicts import Examination
from ntm_probe.figures.claims import plot_claim, plot_verdicts
from ntm_probe.figures.formation import plot_formation
from ntm_probe.figures.style import check_figure_path, save
from ntm_probe.files import replace_file
from ntm_probe.reports.export import to_csv


def check_destination(path: str | Path) -> tuple[Path, str]:
    """The main figure's path, and how the other files' names begin. A path with no ending is a folder."""
    path = Path(path).expanduser()
    if path.is_dir() or not path.suffix:
        return check_figure_path(path / "overview.png"), ""
    return check_figure_path(path), f"{path.stem}-"


def save_findings(examination: Examination, path: str | Path) -> list[Path]:
    """Writes the main figure, and beside it two tables, and each claim's figure and measurements (netCDF)."""
    main, prefix = check_destination(path)
    over_training = examination.seeds.duplicated(["claim", "seed"]).any()
    written = [save(plot_formation(examination) if over_training else plot_verdicts(examination), main)]

    def beside(name: str) -> Path:
        written.append(main.with_name(prefix + name))
        return written[-1]

    for name, table in {"verdicts": examination.table, "seeds": examination.seeds}.items():
        replace_file(beside(f"{name}.csv"), to_csv(table).encode())
    for name, measured in examination.measured.items():
        if measured.data_vars:
            replace_file(beside(f"{name}.nc"), bytes(measured.to_netcdf(engine="scipy")))
            save(plot_claim(examination, name), beside(name + main.suffix))
    return written
