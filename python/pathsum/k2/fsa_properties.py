"""The bits of `Fsa.properties`. A batch has those that all of its members have."""

__all__ = [
    "ACCESSIBLE",
    "ALL",
    "ARC_SORTED",
    "ARC_SORTED_AND_DETERMINISTIC",
    "COACCESSIBLE",
    "EPSILON_FREE",
    "NONEMPTY",
    "TOPSORTED",
    "TOPSORTED_AND_ACYCLIC",
    "VALID",
    "to_str",
]

VALID = 0x01
"""The arcs make an automaton."""
NONEMPTY = 0x02
"""It has an arc."""
TOPSORTED = 0x04
"""No arc leads to a lower state."""
TOPSORTED_AND_ACYCLIC = 0x08
"""Every arc leads to a higher state."""
ARC_SORTED = 0x10
"""By label, with -1 last, and then by destination."""
ARC_SORTED_AND_DETERMINISTIC = 0x20
"""Also, no two of a state's arcs have the same label."""
EPSILON_FREE = 0x40
"""No label is 0."""
ACCESSIBLE = 0x80
"""Each state but the first has an arc from another, which is proof only without cycles."""
COACCESSIBLE = 0x100
"""Likewise, each state but the last has an arc to another."""
ALL = 0x1FF
"""Every bit."""

_NAMES = (
    "Valid",
    "Nonempty",
    "TopSorted",
    "TopSortedAndAcyclic",
    "ArcSorted",
    "ArcSortedAndDeterministic",
    "EpsilonFree",
    "MaybeAccessible",
    "MaybeCoaccessible",
)


def to_str(p: int) -> str:
    """The names of the bits that are set."""
    return '"' + "|".join(name for bit, name in enumerate(_NAMES) if p >> bit & 1) + '"'
