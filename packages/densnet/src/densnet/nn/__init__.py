"""The density and energy networks, as plain torch modules.

Features have the shape [9, atoms, channels]. The first axis holds e3nn's irreps 0e + 1o + 2e.
"""
