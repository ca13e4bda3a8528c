"""A page: one HTML file that holds all that it needs, made from the templates in `assets`."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ntm_probe.figures.style import check_figure_path
from ntm_probe.files import replace_file


@dataclass(frozen=True, repr=False)
class Page:
    """An HTML page that works offline. A notebook shows it inline."""

    title: str
    html: str

    def __repr__(self) -> str:
        return f"<page {self.title!r}, {len(self.html) / 1e6:.1f} MB; write it to a file with .save(path)>"

    def save(self, path: str | Path) -> Path:
        """Writes the page to a file whose name ends in .html."""
        path = check_figure_path(path, ["html"])
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, self.html.encode(errors="replace"))
        return path

    def _repr_html_(self) -> Markup:
        """A frame, so that neither the page nor what holds it sees the other's styles, names and keys."""
        frame = Markup('<iframe title="{}" style="width: 100%; height: 820px; border: 0" srcdoc="{}"></iframe>')
        return frame.format(self.title, self.html)


def render(template: str, **values: Any) -> str:
    """Fills in a template. Every value is escaped, so users' text stays text."""
    return _environment().get_template(template).render(values)


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text(encoding="utf-8"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["asset"] = _asset
    return environment
