"""Simulated density fields of simple fluids in external potentials, in reduced units.

``__init__.pyi`` lists what other packages may import from here.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
