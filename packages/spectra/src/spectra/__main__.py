"""``python -m spectra``, which is the ``spectra`` command."""

from .cli import main

raise SystemExit(main())
