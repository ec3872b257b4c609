from .ranks import Ranks as Ranks
from .ranks import is_first as is_first
from .replays import ReplayedLoss as ReplayedLoss
from .replays import with_slope as with_slope
from .run import Clock as Clock
from .run import Training as Training
from .run import training as training
from .soap import Soap as Soap
