"""Print the SHA-256 of every model that each workflow saves under `--trials`.

On one CPU type and BLAS the hashes are reproducible, so a refactoring must leave this output unchanged.
The script uses only the command line, and therefore runs against any revision.
"""

import argparse
import hashlib
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = ("loans", "wine", "diabetes", "sales")
HASH_PREFIX_LENGTH = 16
RUNS = {
    "search-binary": "search loans.csv --target outcome --trials 30 --cost bad:good=3",
    "search-multiclass": "search wine.csv --target cultivar --trials 30 --searcher tpe",
    "search-regression": "search diabetes.csv --target progression --trials 36",
    "search-random": "search diabetes.csv --target progression --trials 20 --searcher random --metric mae",
    "forecast": "search sales.csv --target sales --horizon 12 --known promotion --trials 30",
    "select-ga": "select wine.csv --target cultivar --trials 40",
    "select-forward": "select diabetes.csv --target progression --method forward --trials 30",
    "train-adamw": "train loans.csv --target outcome --net mlp --layers 8 --epochs 10",
    "train-backprop": "train wine.csv --target cultivar --net mlp --algorithm backprop --epochs 10 --folds 3",
    "train-lm": "train diabetes.csv --target progression --net mlp --layers 3 --algorithm lm --epochs 5",
    "train-quickprop": "train wine.csv --target cultivar --net mlp --algorithm quickprop --epochs 20 --refit",
    "train-rbf": "train diabetes.csv --target progression --net rbf --layers 10",
    "map": "map wine.csv --label cultivar --lvq",
}


def run_command(arguments: list[str], working_directory: Path) -> None:
    """Run `evonet` with `arguments`, and exit with its error output if it fails."""
    command = [sys.executable, "-m", "evonet", *arguments]
    result = subprocess.run(command, cwd=working_directory, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"evonet {shlex.join(arguments)} failed:\n{result.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", choices=list(RUNS), help="Default: all.")
    parser.add_argument("--keep", type=Path, help="Keep the run directories in this directory.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = arguments.keep or Path(temporary_directory)
        directory.mkdir(parents=True, exist_ok=True)
        for example in EXAMPLES:
            if not (directory / f"{example}.csv").exists():
                run_command(["example", example], directory)
        for name in arguments.runs or RUNS:
            run_command([*shlex.split(RUNS[name]), "--out", name], directory)
            for path in sorted((directory / name).rglob("*.evonet")):
                digest = hashlib.sha256(path.read_bytes()).hexdigest()
                print(digest[:HASH_PREFIX_LENGTH], path.relative_to(directory), flush=True)


if __name__ == "__main__":
    main()
