"""Compares the losses of the train program, without dropout, with PyTorch's from the same start."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from reference import load_weights, train

STEPS = 50
TOLERANCE = 1e-3


def run_train(arguments: argparse.Namespace, *options: str) -> list[float]:
    command = [str(arguments.program.resolve()), "--device", arguments.device, "--dropout", "0"]
    command += ["--batch", str(arguments.batch), "--log-every", "1", *options, str(arguments.text)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{arguments.program} ended with status {result.returncode}")
    return [float(line.split()[1]) for line in result.stdout.splitlines()[2:]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the train executable")
    parser.add_argument(
        "text", type=Path, nargs="?", default=Path(__file__).with_name("sample.txt")
    )
    parser.add_argument("--device", default="cpu", help="where train runs: cpu or cuda")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--write", type=Path, help="also write PyTorch's losses to this file")
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"{arguments.program}: no such file")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        start = Path(scratch) / "start.safetensors"
        run_train(arguments, "--steps", "0", "--save", str(start))
        found = run_train(arguments, "--steps", str(STEPS), "--resume", str(start))
        weights = load_weights(start)
    expected = list(train(weights, arguments.text.read_bytes(), STEPS, arguments.batch))
    if arguments.write:
        arguments.write.write_text("".join(f"{loss:.7f}\n" for loss in expected), encoding="utf-8")

    differences = [abs(ours - theirs) for ours, theirs in zip(found, expected, strict=True)]
    for step in (1, *range(10, STEPS + 1, 10)):
        print(f"step {step:2}: TraceJIT {found[step - 1]:.6f}, PyTorch {expected[step - 1]:.6f}")
    largest = max(differences)
    print(f"largest difference on {arguments.device}: {largest:.1e} (tolerance {TOLERANCE:.0e})")
    return 0 if all(difference <= TOLERANCE for difference in differences) else 1


if __name__ == "__main__":
    sys.exit(main())
