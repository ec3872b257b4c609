"""What the fluid datasets hold. A shard of fields has one grid shape; lengths may vary."""

from ..storage.schema import Schema, Variable

_GRID = ("species", "x", "y", "z")

FIELDS = Schema(
    "fluid density fields",
    1,
    {
        "density": Variable(
            ("half", *_GRID), "float32", "sigma^-3", "voxel mean over each half of the run"
        ),
        "potential": Variable(_GRID, "float32", "epsilon", "-T ln <exp(-V/T)> over each voxel"),
        "lengths": Variable(("axis",), "float64", "sigma", "sides of the periodic box"),
        "temperature": Variable((), "float64", "epsilon", "temperature"),
        "chemical_potential": Variable(
            ("species",), "float64", "epsilon", "for thermal wavelength 1; NaN if canonical"
        ),
        "particles": Variable(("species",), "float64", "1", "mean particle number"),
        "particle_variance": Variable(("species",), "float64", "1", "variance of that number"),
        "definition": Variable(("species",), "str", "1", "the potential, as JSON"),
        "seed": Variable((), "int64", "1", "seed of the run"),
        "steps": Variable((), "int64", "1", "MD steps that were averaged"),
        "timestep": Variable((), "float64", "tau", "MD time step"),
        "start_empty": Variable((), "bool", "1", "whether the run began with an empty box"),
        "exchanges": Variable((), "int64", "1", "accepted insertions and deletions"),
        "symmetries": Variable((), "int64", "1", "symmetry operations averaged over"),
    },
    beside=("uniform fluid states", "fluid in frameworks"),
)

STATES = Schema(
    "uniform fluid states",
    1,
    {
        "temperature": Variable((), "float64", "epsilon", "temperature"),
        "chemical_potential": Variable(
            (), "float64", "epsilon", "for thermal wavelength 1; NaN if canonical"
        ),
        "density": Variable((), "float64", "sigma^-3", "mean density"),
        "pressure": Variable((), "float64", "epsilon sigma^-3", "virial pressure"),
        "energy_density": Variable((), "float64", "epsilon sigma^-3", "pair energy per volume"),
        "wavenumber": Variable(("shell",), "float32", "sigma^-1", "mean |k| of each shell"),
        "structure_factor": Variable(("shell",), "float32", "1", "mean S(k) of each shell"),
        "side": Variable((), "float64", "sigma", "side of the periodic cube"),
        "seed": Variable((), "int64", "1", "seed of the run"),
        "steps": Variable((), "int64", "1", "MD steps that were averaged"),
        "exchanges": Variable((), "int64", "1", "accepted insertions and deletions"),
    },
    beside=(FIELDS.name, "fluid in frameworks"),
)

PORES = Schema(
    "fluid in frameworks",
    1,
    {
        "density": Variable(_GRID, "float32", "sigma^-3", "voxel mean in one cell"),
        "definition": Variable(("species",), "str", "1", "the solid and its cell, as JSON"),
        "temperature": Variable((), "float64", "epsilon", "temperature"),
        "chemical_potential": Variable(
            ("species",), "float64", "epsilon", "for thermal wavelength 1"
        ),
        "particles": Variable(("species",), "float64", "1", "mean particle number in one cell"),
        "particle_error": Variable(("species",), "float64", "1", "standard error of that mean"),
        "particle_variance": Variable(("species",), "float64", "1", "its slope in mu / T"),
        "seed": Variable((), "int64", "1", "seed of the run"),
        "steps": Variable((), "int64", "1", "Monte Carlo moves averaged; MD steps for OpenMM"),
        "exchanges": Variable((), "int64", "1", "accepted insertions and deletions"),
    },
    beside=(FIELDS.name, STATES.name),
)
