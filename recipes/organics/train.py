"""Train `organics` on the labels of label.py.

python recipes/organics/train.py DATA OUTPUT [--steps 9000] [--init MODEL] [--device cuda]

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
    parser.add_argument("--steps", type=int, default=9000, help="of the joint stage (9000)")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--init")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    recipe = densnet.Recipe(
        density_steps=0 if arguments.init else 1000,
        energy_steps=0,
        joint_steps=arguments.steps,
        batch=arguments.batch,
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
