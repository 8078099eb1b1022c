"""What `import k2` finds in a child of a process that has called `pathsum.k2.install`."""

import sys

import pathsum.k2

del sys.modules[__name__]
pathsum.k2.install()
