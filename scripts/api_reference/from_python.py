"""The package's public names, which Griffe reads from the source without importing it."""

import textwrap
from pathlib import Path

import griffe

from .entries import Entry, Section

_WIDTH = 100


def load(folder: Path) -> griffe.Module:
    package = griffe.load("pathsum", search_paths=[folder], allow_inspection=False)
    assert isinstance(package, griffe.Module)
    return package


def _text(item: griffe.Object) -> str:
    """The docstring, with sections such as `Args:` as lists."""
    parts = []
    for section in item.docstring.parse("google", warnings=False) if item.docstring else ():
        if isinstance(section.value, str):
            parts.append(section.value)
        elif isinstance(section, griffe.DocstringSectionAdmonition):
            parts.append(f"{section.title}: {section.value.description}")
        elif isinstance(section, griffe.DocstringSectionReturns):
            parts.append("Returns: " + " ".join(each.description for each in section.value))
        else:
            lines = [
                f"- `{getattr(each, 'name', each.annotation)}`: "
                + each.description.replace("\n", " ")
                for each in section.value
            ]
            parts += [f"{section.kind.value.capitalize()}:", "\n".join(lines)]
    return "\n\n".join(parts)


def _signature(name: str, function: griffe.Function, *, returns: bool = True) -> str:
    kinds, parts = griffe.ParameterKind, list[str]()
    stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}
    for each in function.parameters:
        if each.name in ("self", "cls") or each.name.startswith("_"):
            continue
        if each.kind is kinds.keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        star = stars.get(each.kind, "") if each.kind else ""
        annotation = f": {each.annotation}" if each.annotation else ""
        default = f" = {each.default}" if each.default is not None and not star else ""
        parts.append(f"{star}{each.name}{annotation}{default}")
    ending = f" -> {function.returns}" if returns and function.returns else ""
    # Lines break only between parameters.
    whole = ", ".join(part.replace(" ", "\0") for part in parts) + ")" + ending.replace(" ", "\0")
    lines = textwrap.fill(
        f"{name}({whole}",
        _WIDTH,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace("\0", " ")


def _resolved(item: griffe.Object | griffe.Alias) -> griffe.Object:
    """Follows imports, and assignments such as `cat = RaggedTensor.cat`."""
    found = item.final_target if isinstance(item, griffe.Alias) else item
    value = found.value if isinstance(found, griffe.Attribute) and not found.docstring else None
    if isinstance(value, griffe.ExprName | griffe.ExprAttribute):
        try:
            other = found.modules_collection[value.canonical_path]
        except KeyError:  # an argument, or another package's
            return found
        if other.is_function or other.is_class:
            return _resolved(other)
    return found


def _is_shown(name: str, member: griffe.Object | griffe.Alias) -> bool:
    """Of the special methods, those that have something to say."""
    if name.startswith("__") and name != "__init__":
        return name == "__call__" or member.has_docstring
    return not name.startswith("_")


def _entry(name: str, member: griffe.Object | griffe.Alias) -> Entry:
    item = _resolved(member)
    if isinstance(item, griffe.Function):
        kind = " ".join(sorted(item.labels & {"classmethod", "staticmethod"}))
        return Entry(name, f"{kind} {_signature(name, item)}".lstrip(), _text(item))
    if isinstance(item, griffe.Class):
        every = {**item.inherited_members, **item.members}
        maker = _resolved(every["__init__"]) if "__init__" in every else None
        declaration = f"{name}({', '.join(map(str, item.bases))})" if item.bases else name
        if isinstance(maker, griffe.Function):
            declaration = _signature(name, maker, returns=False)
        members = [_entry(key, each) for key, each in every.items() if _is_shown(key, each)]
        return Entry(name, f"class {declaration}", _text(item), members)
    assert isinstance(item, griffe.Attribute)
    declaration = f"{name}: {item.annotation}" if item.annotation else name
    is_field = item.parent is not None and item.parent.is_class and "property" not in item.labels
    return Entry(name, declaration, _text(item), needs_text=not is_field)


def _without_repeats(section: Section, earlier: list[Entry]) -> Section:
    entries = [
        Entry(each.name, "", "The same as above.") if each in earlier else each
        for each in section.entries
    ]
    return Section(section.name, section.text, entries)


def sections(module: griffe.Module) -> list[Section]:
    """The module's, and then those of the submodules in its `__all__`."""
    public = [name for name, each in module.members.items() if each.is_public]
    names = sorted(map(str, module.exports or public), key=lambda name: (name.lower(), name))
    found = [Section(module.path, _text(module), [])]
    for name in names:
        member = module.members[name]
        if member.is_module:
            found += sections(module.modules[name])
        elif not name.startswith("__"):
            found[0].entries.append(_entry(name, member))
    return [found[0], *(_without_repeats(each, found[0].entries) for each in found[1:])]
