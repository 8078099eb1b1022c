"""The manual's pages, as a Markdown parser reads them."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
WRITTEN_PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
"""All but the API reference, whose code is declarations."""
PAGES = [*WRITTEN_PAGES, *sorted(ROOT.glob("docs/api/*.md"))]


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks_of(page):
    """The language and text of each block of code. An indented block has no language."""
    kinds = "fence", "code_block"
    return [(token.info, token.content) for token in tokens_of(page) if token.type in kinds]
