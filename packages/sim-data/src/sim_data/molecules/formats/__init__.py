"""Readers of geometry files, one module for each family of formats.

A reader returns every record as an ``ase.Atoms`` in angstrom. It puts what the file states about
isotopes in the masses, and about electrons in ``info["charge"]`` and ``info["multiplicity"]``.
"""
