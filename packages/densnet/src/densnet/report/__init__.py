"""The interactive page on which a spectrum is shown beside its molecule."""
