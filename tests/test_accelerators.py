"""Between their periodic checks, the loops never wait for the host.

Torch's ``meta`` device stands in where there is no GPU. It takes the accelerator's branches, and
raises on any read of a value. `OneDevice` adds CUDA's rule that operands share their device.
"""

import copy
import threading
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import cdft
import densnet
import sim_data
from cdft.acceleration import threaded
from cdft.acceleration.threaded import FastGridFunctional
from cdft.solver.minimiser import minimise
from cdft.solver.problem import Problem
from cdft.solver.two_grids import TwoGridProblem
from cdft.training import balance, fit, resident
from cdft.training.prepared import Batch
from cdft.training.uniform import States
from densnet.md import blocks
from densnet.md.protocol import Protocol
from densnet.md.record import Record
from densnet.md.system import System
from densnet.training.density_loss import DensityLoss
from densnet.training.energy_loss import EnergyLoss
from densnet.training.joint_loss import JointLoss
from densnet.training.labels import Labels
from densnet.training.packing import Room
from sim_data.compute.devices import agree, replayed, to_device
from sim_data.fields import geometries
from sim_data.training.ranks import Ranks
from sim_data.training.replays import ReplayedLoss
from sim_data.training.run import Training
from sim_data.training.soap import Soap

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=["meta", "cuda"])
def accelerator(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return request.param


class Watch(TorchFunctionMode):
    """Refuses copies that wait for the device; or, as a CUDA graph does, all copies."""

    def __init__(self, graph):
        super().__init__()
        self.graph = graph

    def __torch_function__(self, function, types, arguments=(), options=None):
        result, name = function(*arguments, **(options or {})), function.__name__
        if isinstance(result, torch.Tensor) and not result.is_cpu:
            assert name not in ("tensor", "as_tensor", "new_tensor"), name
            if name == "to" and arguments[0].is_cpu:
                assert (options or {}).get("non_blocking") and not self.graph
        return result


class OneDevice(TorchDispatchMode):
    """Refuses a CPU operand beside a device's, which ``meta`` accepts in many operations.

    As on CUDA, a copy may cross devices, and an elementwise operation may take a CPU scalar.
    """

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        tensors = [each for each in tree_leaves((arguments, options)) if torch.is_tensor(each)]
        strays = [each for each in tensors if each.is_cpu]
        if torch.Tag.pointwise in function.tags or function.__name__.startswith("fill"):
            strays = [each for each in strays if each.ndim]
        if function is not torch.ops.aten.copy_.default and not all(t.is_cpu for t in tensors):
            assert not strays, f"{function} mixes devices"
        return function(*arguments, **(options or {}))


@contextmanager
def never_waiting(device, graph=False):
    def on_waiting(action):
        if device == "cuda":
            with warnings.catch_warnings(action="ignore"):  # torch calls this mode a prototype
                torch.cuda.set_sync_debug_mode(action)

    try:
        on_waiting("error")
        with Watch(graph), OneDevice():
            yield
    finally:
        on_waiting("default")


def test_the_watch_sees_a_waiting_copy(accelerator):
    with pytest.raises((AssertionError, RuntimeError)), never_waiting(accelerator):
        torch.zeros(3, device=accelerator).new_tensor([1.0, 2.0])


@pytest.mark.parametrize(
    "operation",
    [
        lambda there, here: there @ here,
        lambda there, here: torch.bmm(there[None], here[None]),
        lambda there, here: there.index_select(0, here[0].long()),
        lambda there, here: there.gather(0, here.long()),
        lambda there, here: there[here.long()],
    ],
    ids=["matmul", "bmm", "index_select", "gather", "index"],
)
def test_the_watch_sees_an_operand_left_on_the_cpu(operation, accelerator):
    there, here = torch.zeros(2, 2, device=accelerator), torch.zeros(2, 2)
    with never_waiting(accelerator):
        assert operation(there, there * here[0, 0]).device == there.device
        with pytest.raises(AssertionError, match="mixes devices"):
            operation(there, here)


def descend(module, loss, device, tmp_path):
    run = Training(tmp_path / "model", "job", Ranks(device), progress=False)
    optimiser = Soap(module, 0.1)
    optimiser.state = [state | {"count": 10} for state in optimiser.state]  # between two refreshes
    with never_waiting(device):
        run.descend(optimiser, loss(), 1e-3, 1.0)
    assert all(state["count"] == 11 for state in optimiser.state)


@pytest.mark.parametrize("rings", [1, 4])
def test_a_block_of_md(rings, accelerator):
    atoms, model = sim_data.oligothiophene(rings), densnet.load("polythiophene", device=accelerator)
    system, protocol = (
        System(model, [atoms] * 2),
        Protocol(300, 2, 0.5, 2, 0, "langevin", 0, 0.1, 2, 1),
    )
    system._trusting = True
    record, generator = (
        Record(system, protocol, None, ""),
        torch.Generator(accelerator.replace("meta", "cpu")),
    )
    state = [system.state(system.start, 0 * system.start, dipole) for dipole in (True, False)][1]
    with never_waiting(accelerator, graph=True):
        state = blocks.advance(system, protocol, record, state, range(1, 3), generator)
    assert record.filled == [1, 2] and state.dipole.device.type == accelerator


def test_a_site_on_every_edge_changes_no_dipole():
    model, atoms = densnet.load("polythiophene"), sim_data.oligothiophene(4)
    graph, positions = model.batch([atoms])
    shares = model.network(graph, positions, torch.arange(graph.senders.numel()))[2]
    np.testing.assert_allclose(shares.detach().sum(0), model.predict(atoms).dipole, atol=1e-6)


@pytest.mark.parametrize(("kind", "steps"), [(DensityLoss, 1), (EnergyLoss, 1), (EnergyLoss, 999)])
def test_a_step_of_molecular_training(kind, steps, accelerator, tmp_path):
    recipe = densnet.Recipe(energy_steps=steps, points=16, charge_weight=0.1)
    loss = kind(densnet.load(STORED / "densnet"), Labels.read(STORED / "labels.zarr"), recipe)
    request = np.array([0, 1]), slice(None), np.random.default_rng(0)
    loss(*request)  # what is computed once for each label does wait
    loss.model = model = densnet.load(STORED / "densnet", device=accelerator)
    part = model.network.density if kind is DensityLoss else model.network.energy
    descend(part.requires_grad_().parameters(), lambda: loss(*request), accelerator, tmp_path)


SHARES = np.arange(4) / 4


def joint_loss(device):
    """A loss on the ``device`` whose reference densities are known, its weights, and a request."""
    recipe, labels = densnet.Recipe(points=16), Labels.read(STORED / "labels.zarr")
    loss = JointLoss(DensityLoss(densnet.load(STORED / "densnet"), labels, recipe))
    loss.density.samples([0, 1], SHARES)
    loss.model = loss.density.model = densnet.load(STORED / "densnet", device=device)
    request = np.array([1, 0]), slice(None), np.random.default_rng(0)
    return loss, list(loss.model.network.requires_grad_().parameters()), request


def test_a_step_that_trains_both_molecular_networks(accelerator, tmp_path):
    loss, weights, request = joint_loss(accelerator)
    loss(*request)
    assert accelerator == "meta" or loss.replayed.is_graph
    descend(weights, lambda: loss(*request), accelerator, tmp_path)
    tensors = loss.packed([0], request[0], SHARES, loss.packer.room(2))
    with never_waiting(accelerator, graph=True):
        loss.replayed.with_gradient(*tensors)


def test_padding_changes_neither_the_joint_loss_nor_its_gradient(device):
    results = []
    for where, room in (("cpu", None), (device, Room(17, 23, 6))):
        loss, weights, (batch, *_) = joint_loss(where)
        tensors = loss.packed([1, 0], batch, SHARES, room)
        results.append(ReplayedLoss(loss.loss, weights, *tensors).with_gradient(*tensors))
    torch.testing.assert_close(*results, check_device=False, rtol=1e-3, atol=1e-4)


def fluid_objective():
    data = [STORED / "fields.zarr", STORED / "pores.zarr"]
    functional, views, _ = fit._untrained(data, cdft.Recipe(), None)
    functional.inherit(cdft.load())
    objective = fit.Objective(functional, views, None)
    objective.batches[0.25].prepare_all()
    return objective


def moved_to(device, objective):
    """The objective's functional, batches and weights, on the ``device``."""
    objective.functional = moved = copy.deepcopy(objective.functional).to(device)
    objective.batches[0.25].examples._convert = lambda array: to_device(array, device)
    return moved, objective.batches[0.25], [w for w in moved.parameters() if w.requires_grad]


@pytest.mark.parametrize("is_resident", [False, True])
def test_a_step_of_fluid_training(is_resident, accelerator, tmp_path):
    objective = fluid_objective()
    request = moved_to(accelerator, objective)
    objective.states = States.read(STORED / "states.zarr")
    if is_resident:
        objective.resident = loss = resident.ResidentLoss(*request)
        rows = loss.draw(np.random.default_rng(0))
        with never_waiting(accelerator, graph=True):
            loss.replayed.with_gradient(rows)
        assert accelerator == "meta" or loss.replayed.is_graph
    descend(request[2], lambda: objective(0, 0, slice(None)), accelerator, tmp_path)


def test_resident_fields_give_the_loss_and_gradient_of_one_field_at_a_time(device, monkeypatch):
    monkeypatch.setattr(balance, "_KERNEL_LEARNING_LIMIT", 10**9)
    objective = fluid_objective()
    fluid, batches, weights = moved_to("cpu", objective)
    pools = {}
    for index in range(len(batches)):
        batch = Batch.of([batches[index]])
        loss = balance.response_loss(batch, balance.imbalances(fluid, [batch])[0], False)
        pools.setdefault((batch.densities.shape, batch.in_pores), []).append(loss)
    expected = sum(torch.cat(pool).mean() * len(pool) ** 0.5 for pool in pools.values())
    expected = expected / sum(len(pool) ** 0.5 for pool in pools.values())
    request = moved_to(device, objective)
    found = resident.ResidentLoss(*request)(np.random.default_rng(0))
    assert found.item() == pytest.approx(expected.item(), rel=1e-3)
    ours, theirs = (
        torch.cat([each.flatten().cpu() for each in torch.autograd.grad(*pair)])
        for pair in ((found, request[2]), (expected, weights))
    )
    assert (ours - theirs).norm() < 0.01 * theirs.norm()


@pytest.mark.parametrize("name", ["ljts", STORED / "mixture"])
@pytest.mark.parametrize("canonical", [False, True])
def test_an_iteration_of_the_solver_reads_once(canonical, name, accelerator, monkeypatch):
    fluid, grid = cdft.load(name).to(accelerator), cdft.Grid((2, 2, 2))
    start = torch.full((fluid.species, *grid.shape), 0.1, device=accelerator)
    kind, external = (TwoGridProblem, start.repeat(1, 8, 1, 1)) if fluid.band else (Problem, start)
    loading = (np.ones(fluid.species), None) if canonical else (None, -2.0)
    problem, reads = kind(FastGridFunctional(fluid, grid, 1.5), external, *loading), []

    def read(values):
        reads.append(values)
        return [0.0] * fluid.species + [-len(reads), 1.0, 1.0, 0.1 * len(reads)]

    monkeypatch.setattr(torch.Tensor, "tolist", read)
    monkeypatch.setattr(Problem, "check_range", lambda *_: 1 / 0)
    with never_waiting(accelerator), pytest.raises(ZeroDivisionError):
        minimise(problem, start, 1e-4, 3)
    assert len(reads) == 1 + 3


def test_a_stretch_of_field_sampling(accelerator):
    pytest.importorskip("numba")
    from sim_data.fields.engines.particles import Particles
    from sim_data.fields.engines.replicas import Replicas

    system = sim_data.FluidSystem(geometries.slit(3, side=5), (5, 1, 1), 1.5, None, -3.0)
    copies = Replicas(Particles(system, np.random.default_rng(0)), 2, 1000, accelerator)
    histogram = torch.zeros(5, dtype=torch.long, device=accelerator)
    with never_waiting(accelerator, graph=True):
        assert copies.stretch(histogram).device.type == accelerator


def test_a_large_solve_stays_on_the_callers_thread(accelerator, monkeypatch):
    """Another thread would put its kernels on the default stream, and not on the caller's."""
    fluid, grid, threads = cdft.load().to(accelerator), cdft.Grid((12, 12, 12)), set()

    def watched(function):
        return lambda *arguments: threads.add(threading.current_thread()) or function(*arguments)

    for owner, name in ((threaded, "correlate"), (FastGridFunctional, "_slopes")):
        monkeypatch.setattr(owner, name, watched(getattr(owner, name)))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    monkeypatch.setattr(threaded, "_ACCELERATOR_CHUNK", 2**15)
    FastGridFunctional(fluid, grid, 1.5).evaluate(
        torch.full((1, *grid.shape), 0.3, device=accelerator)
    )
    assert threads == {threading.current_thread()}


def test_two_routes_agree_only_within_rounding():
    exact = torch.linspace(1, 2, 64, dtype=torch.float64)
    assert agree([exact.float().sin()], [exact.sin()])
    assert not agree([1.01 * exact], [exact])
    assert not agree([exact * torch.nan], [exact])


@pytest.mark.parametrize("accelerator", ["cuda"], indirect=True)
def test_a_cuda_graph_follows_its_arguments_without_calling_its_function(accelerator):
    calls = []

    def function(x):
        calls.append(x)
        return [x.sin() @ x, x > 0.5]

    first, second = torch.rand(2, 8, 8, device=accelerator)
    replay = replayed(function, first)
    calls.clear()
    results = [replay(first), replay(second)]
    assert not calls
    torch.testing.assert_close(results, [function(first), function(second)])
