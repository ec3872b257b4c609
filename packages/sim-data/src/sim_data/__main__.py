"""``python -m sim_data``, which is the ``sim-data`` command."""

from .cli import main

raise SystemExit(main())
