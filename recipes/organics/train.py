"""Train `organics` on the labels of label.py.

python recipes/organics/train.py DATA OUTPUT [--steps 5500] [--init MODEL] [--device cuda]

The same command resumes. The test molecules take no part.
"""

import argparse
from pathlib import Path

import densnet

ARCHITECTURE = densnet.Architecture(channels=48, messages=20)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=5500, help="of the joint stage (5500)")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--init")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    recipe = densnet.Recipe(
        density_steps=0 if arguments.init else 1000,
        energy_steps=0,
        joint_steps=arguments.steps,
        batch=arguments.batch,
        learning_rate=4e-3,
        # Forces and dipoles are fitted far better than they generalise, and the density is not.
        density_weight=150,
        dipole_weight=0.015,
        energy_weight=0.04,
        general=True,
    )
    model = densnet.train(
        arguments.data / "train",
        arguments.output,
        validation=arguments.data / "validation",
        recipe=recipe,
        architecture=ARCHITECTURE,
        init=arguments.init,
        device=arguments.device,
        progress=True,
    )
    print(model.card["validation"])


if __name__ == "__main__":
    main()
