from .common import _Resources
from .fsa import Fsa, Mapped

def connect(a: Fsa, wants_maps: bool, resources: _Resources, /) -> Mapped: ...
