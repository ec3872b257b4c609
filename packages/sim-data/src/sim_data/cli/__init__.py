"""The ``sim-data`` command, and the options that densnet and cdft share with it.

``__init__.pyi`` lists what other packages may import from here.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
