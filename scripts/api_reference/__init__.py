"""Makes docs/api from the docstrings and the headers. `scripts/reference` runs it."""

from pathlib import Path

from . import from_headers, from_python
from .entries import Section, markdown

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "docs/api"
FRONTS = ["torch", "jax", "tensorflow", "keras", "k2"]
NOTICE = "<!-- scripts/reference writes this page from the source. Do not edit it. -->\n"


def read_sources(root: Path = ROOT) -> dict[str, list[Section]]:
    """Each page's sections, by its file's name."""
    package = from_python.load(root / "python")
    return {
        "pathsum.md": from_python.sections(package),
        **{f"{name}.md": from_python.sections(package.modules[name]) for name in FRONTS},
        "cpp.md": from_headers.sections(root / "include"),
    }


def page_text(name: str, sections: list[Section]) -> str:
    language = "cpp" if name == "cpp.md" else "python"
    return NOTICE + "\n".join(markdown(section, language) for section in sections)
