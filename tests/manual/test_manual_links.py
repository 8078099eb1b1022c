"""Every relative link in the manual leads somewhere, and every page has one that leads to it."""

import functools
import itertools
import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from manual_pages import PAGES, README, page_name, tokens_of


@functools.cache
def anchors_of(page):
    """As GitHub makes them from headings."""
    seen, anchors = Counter(), set()
    for opening, heading in itertools.pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return anchors


def links_of(page):
    """The file and the anchor of each relative link or picture."""
    parts = (part for token in tokens_of(page) for part in token.children or ())
    urls = [urlsplit(url) for part in parts if (url := part.attrGet("href") or part.attrGet("src"))]
    return [
        ((page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment))
        for url in urls
        if not url.scheme
    ]


def broken_links(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `k2`'s A\n# B\n# B\n[x](#k2s-a) [x](page.md#b-1) [x](#c) ![x](gone.svg)")
    assert broken_links(page) == ["page.md#c", "gone.svg#"]


def test_every_page_is_within_two_links_of_the_readme():
    near = {file for file, _ in links_of(README) if file.suffix == ".md"}
    reached = {README, *near, *(file for page in near for file, _ in links_of(page))}
    assert set(PAGES) - reached == set()
