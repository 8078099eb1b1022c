"""What the reference says of a name, in either language, and its Markdown."""

import re
import textwrap
from dataclasses import dataclass, field


@dataclass
class Entry:
    name: str
    declaration: str
    text: str
    members: list["Entry"] = field(default_factory=list)
    needs_text: bool = True
    """False for a field or the like, which its name and its owner's text may explain."""

    def undocumented(self) -> list[str]:
        own = [self.name] if self.needs_text and not self.text else []
        return own + [
            f"{self.name}.{name}" for each in self.members for name in each.undocumented()
        ]


@dataclass
class Section:
    """A module or a header."""

    name: str
    text: str
    entries: list[Entry]


def _escaped(text: str) -> str:
    """Outside code, `<s>` and `a * b` are not markup."""
    code_or_markup = r"(`[^`]*`|^ {4}.*$)|([<*\\])"
    return re.sub(code_or_markup, lambda found: found[1] or f"\\{found[2]}", text, flags=re.M)


def _member_markdown(entry: Entry) -> str:
    declaration = " ".join(entry.declaration.split())
    parts = [_escaped(entry.text), "".join(map(_member_markdown, entry.members)).rstrip()]
    body = textwrap.indent("\n\n".join(filter(None, parts)), "  ").lstrip()
    return f"- `{declaration}`: {body}\n" if body else f"- `{declaration}`\n"


def markdown(section: Section, language: str) -> str:
    parts = [f"# `{section.name}`", _escaped(section.text)]
    for entry in section.entries:
        parts += [
            f"## `{entry.name}`",
            f"```{language}\n{entry.declaration}\n```" if entry.declaration else "",
            _escaped(entry.text),
            "Members:" if entry.members else "",
            "".join(map(_member_markdown, entry.members)).rstrip(),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"
