"""Lists what pathsum promises: its Python names and signatures, and the command's flags.

`python tests/public_names.py` writes the list to public_names.txt, to which the tests hold the
code. A front whose framework is not installed keeps its section.
"""

import argparse
import ast
import dataclasses
import enum
import functools
import importlib
import inspect
import re
import sys
import textwrap
from pathlib import Path
from unittest import mock

LISTING = Path(__file__).with_suffix(".txt")
COMMAND = "the command"
HEADING = """\
# What pathsum promises. A release may add to it, but may not take away or change anything.
# After adding, run: python tests/public_names.py
"""
# Those that Python itself calls for an operator, a loop or a call.
OPERATORS = {
    f"__{name}__"
    for name in [
        *("call", "len", "iter", "contains", "getitem", "setitem", "getattr", "setattr", "delattr"),
        *("eq", "lt", "add", "mul", "enter"),
    ]
}
PROPERTIES = property, functools.cached_property


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "pathsum"


def is_written_here(member):
    """Not inherited, nor made by `dataclass`, whose methods differ between versions."""
    return (
        inspect.isfunction(member)
        and is_ours(member)
        and Path(inspect.unwrap(member).__code__.co_filename).is_file()
    )


def shown(value):
    """The same text in every process, and in every version of Python."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if inspect.isclass(value) or inspect.isroutine(value):
        return value.__name__
    return f'"{value}"' if isinstance(value, str) else repr(value)


class Verbatim(str):
    __repr__ = str.__str__


def signature_of(function, is_method=False):
    """Without annotations, which are for mypy, and print differently in each version."""
    parameters = [
        each.replace(
            annotation=each.empty,
            default=each.empty if each.default is each.empty else Verbatim(shown(each.default)),
        )
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters[is_method:]))


def assigned_attributes(cls):
    """What the class's methods set on `self`."""
    return {
        node.attr
        for method in filter(is_written_here, vars(cls).values())
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(method))))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", None) == "self"
    }


def members_of(cls):
    """Each public member that pathsum defines, with None for one that only instances have."""
    members = {}
    for base in filter(is_ours, reversed(cls.__mro__)):
        for name in [*inspect.get_annotations(base), *assigned_attributes(base)]:
            members.setdefault(name, None)
        is_record = issubclass(base, tuple) or dataclasses.is_dataclass(base)
        fields = inspect.get_annotations(base) if is_record else ()
        members |= {name: member for name, member in vars(base).items() if name not in fields}
    return {
        name: member
        for name, member in sorted(members.items())
        if not name.startswith("_") or (name in OPERATORS and is_written_here(member))
    }


def member_line(cls, name, member):
    if isinstance(member, (staticmethod, classmethod)):
        return f"static def {name}{signature_of(getattr(cls, name))}"
    if inspect.isfunction(member):
        return f"def {name}{signature_of(member, is_method=True)}"
    if isinstance(member, PROPERTIES):
        return f"property {name}" + (", settable" if getattr(member, "fset", None) else "")
    return f"attribute {name}"


def class_lines(name, cls):
    foreign = next(base for base in cls.__mro__ if not is_ours(base))
    lines = [f"class {name}" + ("" if foreign is object else f"({foreign.__name__})")]
    if dataclasses.is_dataclass(cls):
        lines[0] += ", a frozen dataclass" if cls.__dataclass_params__.frozen else ", a dataclass"
    if issubclass(cls, enum.Enum):
        return lines + [f"    {each.name} = {shown(each.value)}" for each in cls]
    if issubclass(cls, tuple):
        lines.append(f"    def __new__{signature_of(cls.__new__, is_method=True)}")
    elif is_ours(cls.__init__):
        lines.append(f"    def __init__{signature_of(cls.__init__, is_method=True)}")
    return lines + [f"    {member_line(cls, *each)}" for each in members_of(cls).items()]


def module_lines(module):
    lines, parent = [], sys.modules.get(module.__name__.rpartition(".")[0])
    for name in sorted(module.__all__):
        thing = getattr(module, name)
        if callable(thing) and thing is getattr(parent, name, None):
            lines.append(f"{name}, as in {parent.__name__}")
        elif inspect.isclass(thing):
            lines += class_lines(name, thing)
        elif inspect.ismodule(thing):
            lines.append(f"module {name}")
        elif callable(thing):
            lines.append(f"def {name}{signature_of(thing)}")
        else:  # The others, such as versions, depend on the build.
            lines.append(f"{name} = {thing}" if type(thing) is int else name)
    return lines


def flag_line(action):
    parts = [", ".join(action.option_strings) or action.dest.upper()]
    if action.nargs != 0:
        parts.append("{" + ",".join(map(str, action.choices)) + "}" if action.choices else "VALUE")
    if action.nargs not in (0, None):
        parts[-1] += str(action.nargs)
    if action.required and action.option_strings:
        parts.append("(required)")
    if action.nargs != 0 and action.default not in (None, argparse.SUPPRESS):
        parts.append(f"= {shown(action.default)}")
    return " ".join(parts)


def parser_lines(parser):
    flags, commands = [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            commands += [line for each in action.choices.values() for line in parser_lines(each)]
        else:
            flags.append(f"    {flag_line(action)}")
    return [parser.prog, *sorted(flags), *commands]


def command_lines():
    """From the parser that the command really uses, caught as it starts to parse."""
    from pathsum.cli import main

    class CaughtError(Exception):
        pass

    def catch(parser, *_):
        raise CaughtError(parser)

    with mock.patch.object(argparse.ArgumentParser, "parse_known_args", catch):
        try:
            main([])
        except CaughtError as caught:
            return parser_lines(*caught.args)
    raise AssertionError("the command parsed nothing")


def sections():
    """Every module without an underscore, whether it has a file or is one of k2's lists."""
    import pathsum.k2

    root = Path(pathsum.__file__).parent
    paths = [path.relative_to(root.parent).with_suffix("") for path in root.rglob("*.py")]
    names = {".".join(path.parts).removesuffix(".__init__") for path in paths}
    names |= {name for name in sys.modules if name.startswith("pathsum.k2.")}
    return [*sorted(name for name in names if "._" not in name), COMMAND]


def current_lines(section):
    return command_lines() if section == COMMAND else module_lines(importlib.import_module(section))


def promised_lines():
    """Each section of the checked-in list."""
    _, *parts = re.split(r"^\[(.+)\]$", LISTING.read_text(), flags=re.MULTILINE)
    return {
        name: text.strip().splitlines() for name, text in zip(parts[::2], parts[1::2], strict=True)
    }


def regenerate():
    texts = []
    for section in sections():
        try:
            lines = current_lines(section)
        except ModuleNotFoundError as error:
            print(f"kept {section}: {error}")
            lines = promised_lines()[section]
        texts.append("\n".join([f"[{section}]", *lines, ""]))
    LISTING.write_text("\n".join([HEADING, *texts]))


if __name__ == "__main__":
    regenerate()
