"""Files in: each format is parsed to plain numbers, and ``dipoles`` or ``spectra`` labels them."""
