"""The commands that make a model."""

import dataclasses
import json
from argparse import Namespace

import cdft
from sim_data import read_fluid
from sim_data.cli import chosen_pool
from sim_data.training import is_first


def train(arguments: Namespace) -> None:
    names = {field.name for field in dataclasses.fields(cdft.Recipe)}
    recipe = cdft.Recipe(**{k: v for k, v in vars(arguments).items() if k in names})
    options = {"fluid": arguments.pair and read_fluid(arguments.pair), "init": arguments.init}
    fluid = cdft.train(
        arguments.data, arguments.output, recipe, **options, device=arguments.device, progress=True
    )
    low, high = fluid.trained.temperatures[0], fluid.trained.temperatures[-1]
    if is_first():
        print(f"{arguments.output}: T = {low:g} to {high:g}, spacings {fluid.trained.spacings}")


def learn(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("minutes", "seed", "workers", "device")}
    with chosen_pool(arguments) as pool:
        request = arguments.pair, arguments.output, arguments.temperature
        cdft.learn(*request, **options, executor=pool, log=print)
    report = json.loads((arguments.output / "report.json").read_bytes())
    print(f"On fresh fields, after {report.pop('training')['steps']} training steps:")
    for name, value in report.items():
        print(f"{name.replace('_', ' '):24}{value:.3g}")
    print(f"Use it with --model {arguments.output}")


def compile_(arguments: Namespace) -> None:
    cdft.compile_functional(cdft.load(arguments.model, device=arguments.device))
    print(f"Later runs of {arguments.model} on this kind of machine use the compiled code.")
