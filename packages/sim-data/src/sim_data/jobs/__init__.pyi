from .checkpoints import Pace as Pace
from .checkpoints import resume as resume
from .identity import fingerprint as fingerprint
from .journal import Journal as Journal
from .journal import Log as Log
from .journal import open_journal as open_journal
from .partials import discard_pieces as discard_pieces
from .pools import spread as spread
