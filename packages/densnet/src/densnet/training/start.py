"""The model that training starts from: random, or the weights of another."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ..model.domain import Domain, ExtrapolationError
from ..model.trained import Model
from ..nn.architecture import Architecture
from ..nn.graph import Graph
from ..nn.network import Network
from ..nn.sphere import e3nn_tables
from .labels import Labels
from .recipe import Recipe

_WHITENING_MOLECULES = 512
# The axes of each weight that run over the elements.
_ELEMENT_AXES = {
    "density.embedding": [0],
    "density.atom_head.weight": [2],
    "density.octupole_head": [1],
    "energy.embed.weight": [1],
    "energy.whitening": [1, 2],
}


def first_model(
    labels: Labels, sizes: Architecture, recipe: Recipe, device: torch.device, init: Model | None
) -> Model:
    """A model for the elements and geometries of ``labels``, with no energy offsets yet."""
    if labels.basis is None and init is None:
        raise ValueError(
            "these data hold forces but no densities: give a model to start from (--init), "
            "whose density network is then kept"
        )
    known = init.free_atoms if init and labels.basis is None else labels.free_atoms
    if init and labels.basis is None:
        init.batch([item.atoms for item in labels.items])  # refuses other elements
    free_atoms = {number: known[number] for number in labels.elements}
    with torch.device("cpu"), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(recipe.seed)
        network = Network(
            labels.elements, sizes, init.network.sphere.tables if init else e3nn_tables()
        )
        network.density.fill(free_atoms)
    network.to(device, torch.float32).requires_grad_(False)
    offsets = torch.zeros(len(free_atoms), dtype=torch.float64, device=device)
    model = Model(network, free_atoms, offsets, Domain([], []), _card(labels), extrapolate=True)
    model.engine.training = True
    if not recipe.general:
        model.domain = Domain.around([model.survey(*batch) for batch in batches_of(model, labels)])
    if init:
        _inherit(model, init)
    if init and labels.basis is None:
        _keep_to_known_densities(model, init, labels)
        model.card |= {"theory": init.card["theory"], "energies": labels.theory}
    return model


def batches_of(model: Model, labels: Labels) -> Iterator[tuple[Graph, Tensor]]:
    molecules = [item.atoms for item in labels.items]
    return (model.batch(molecules[part]) for part in model.batches(molecules))


def _keep_to_known_densities(model: Model, init: Model, labels: Labels) -> None:
    """Forces teach no density, so the new model may go only where ``init`` has learned one."""
    strict = replace(init, extrapolate=False)
    faults = (f for batch in batches_of(init, labels) for f in strict.faults(*batch).values())
    uncovered = any(fault.kind in ("molecule", "error") for fault in faults)
    if uncovered or not (init.estimate or set(model.domain.types) <= set(init.domain.types)):
        raise ExtrapolationError(
            "the starting model has never seen the density of these molecules: "
            "label them with `sim-data label`, and train both networks"
        )
    if not init.estimate:
        model.domain = model.domain.within(init.domain)


def whiten(model: Model, labels: Labels, inherited: bool) -> None:
    """Scale the energy network's inputs to the trained density network."""
    # Evenly spread molecules, and the first with each element, so that none is left out.
    chosen = labels.items[:: 1 + len(labels.items) // _WHITENING_MOLECULES]
    chosen += [next(i for i in labels.items if n in i.atoms.numbers) for n in model.elements]
    molecules, parameters, species = [item.atoms for item in chosen], [], []
    for part in model.batches(molecules):
        graph, positions = model.batch(molecules[part])
        features, _ = model.network.encode(graph, graph.vectors(positions))
        parameters.append(model.network.density.parameters_on_atoms(features, graph.species))
        species.append(graph.species)
    energy = model.network.energy
    before = energy.whitening @ energy.embed.weight
    energy.whiten(torch.cat(parameters, dim=1), torch.cat(species))
    if inherited:  # compensate, so that the inherited network's output is unchanged
        energy.embed.weight.copy_(torch.linalg.solve(energy.whitening, before))


def _card(labels: Labels) -> dict[str, object]:
    formulas = Counter(item.atoms.get_chemical_formula() for item in labels.items)
    main = formulas.most_common(1)[0][0]
    example = min(
        (item for item in labels.items if item.atoms.get_chemical_formula() == main),
        key=lambda item: item.energy,
    ).atoms
    return {
        "theory": labels.theory,
        "formulas": dict(formulas),
        "example": {"numbers": example.numbers.tolist(), "positions": example.positions.tolist()},
    }


def _inherit(model: Model, init: Model) -> None:
    """Copy the weights. A new element gets those of the known element closest in valence."""
    if init.network.sizes.basis != "bonded" and init.elements != model.elements:
        raise ValueError("a model with the paper's basis can only start one of the same elements")

    def distance(new: int, old: int) -> tuple[float, int]:
        return abs((new - 2) % 8 - (old - 2) % 8) + 8 * (new > 1 and old == 1), abs(new - old)

    sources = [
        min(range(len(init.elements)), key=lambda n: distance(number, init.elements[n]))
        for number in model.elements
    ]

    def spread(values: Tensor, axis: int) -> Tensor:
        blocks = values.chunk(len(init.elements), axis)
        return torch.cat([blocks[source] for source in sources], axis)

    old, new = init.network.state_dict(), model.network.state_dict()
    for name in [*dict(model.network.named_parameters()), "energy.whitening"]:
        for axis in _ELEMENT_AXES.get(name, ()):
            old[name] = spread(old[name], axis)
        new[name].copy_(old[name])
    # Two elements that were copied from the same element must not be mixed by the whitening.
    blocks = [torch.ones((model.network.density.width,) * 2, device=model.device)] * len(sources)
    new["energy.whitening"] *= torch.block_diag(*blocks)
