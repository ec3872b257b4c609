from .console import add_pool as add_pool
from .console import chosen_pool as chosen_pool
from .console import deferred as deferred
from .console import run_command as run_command
from .fields import PAIR_HELP as PAIR_HELP
from .labels import add_method as add_method
from .labels import chosen_method as chosen_method
from .parser import main as main
