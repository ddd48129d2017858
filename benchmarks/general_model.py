"""Fit the general model on the public recordings, and write it into the package.

python -m benchmarks.general_model DATA
"""

from pathlib import Path

import typer
from msgspec.structs import replace

from benchmarks.public_sets import SOURCES, PublicSets
from veroic.control.bundle import save_bundle
from veroic.presets import GENERAL_BUNDLE
from veroic.training.general import fit_general


def main(data: Path, out: Path = GENERAL_BUNDLE) -> None:
    sets = PublicSets(data)
    bundle = fit_general([sets.sample(name).dataset.examples for name in SOURCES])
    save_bundle(replace(bundle, training=bundle.training | {"sources": SOURCES}), str(out))


if __name__ == "__main__":
    typer.run(main)
