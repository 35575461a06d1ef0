"""Rendering sections as one HTML file, which has no script and fetches nothing."""

from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files

import jinja2

from evonet.report.blocks import Section


def render_page(title: str, subtitles: Sequence[str], sections: Sequence[Section]) -> bytes:
    """Return the page as UTF-8. Empty sections and subtitles are omitted."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(files("evonet.report").joinpath("page.html").read_text("utf-8"))
    page = template.render(
        title=title,
        subtitles=subtitles,
        sections=[section for section in sections if section.blocks],
        version=version("evonet-search"),
    )
    return page.encode(errors="backslashreplace")
