"""``python -m cdft``, which is how ``torchrun -m`` starts it."""

from .cli import main

raise SystemExit(main())
