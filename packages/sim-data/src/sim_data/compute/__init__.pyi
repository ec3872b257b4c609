from .compiling import Cache as Cache
from .cores import Cores as Cores
from .devices import Device as Device
from .devices import Function as Function
from .devices import checked_device as checked_device
from .devices import replayed as replayed
from .devices import to_device as to_device
