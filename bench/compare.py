#!/usr/bin/env python3
"""Runs TraceJIT and its peers in turn, one process each, and prints a Markdown table.

A ratio is the fastest peer's time over TraceJIT's, so above 1 TraceJIT is faster. The time per call
is the best of the rounds. The time to the first result is that of the first round, the only one in
which the compilers' disk caches are empty. The peers run under this same Python.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

PEERS = ["eager", "inductor", "jax"]
COLUMNS = ["workload", "us", "GB/s", "best peer", "its us", "ratio", "first ms", "its first ms"]


@dataclass(frozen=True)
class Timing:
    """One JSON line of tracejit_bench or workloads.py."""

    name: str
    peer: str
    first_ms: float
    us: float
    gbps: float
    group: str = ""


@dataclass(frozen=True)
class Row:
    tracejit: Timing
    best_peer: Timing

    @property
    def ratio(self) -> float:
        return self.best_peer.us / self.tracejit.us


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the path of tracejit_bench")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--group", action="append", default=[], help="repeatable; default: all")
    parser.add_argument("--peer", action="append", choices=PEERS, help="repeatable; default: all")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("names", nargs="*", help="workloads; default: all")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def with_caches_in(folder: str) -> dict[str, str]:
    caches = [
        "CUDA_CACHE_PATH",
        "TORCHINDUCTOR_CACHE_DIR",
        "TRITON_CACHE_DIR",
        "TRACEJIT_CACHE_DIR",
    ]
    return {**os.environ, **{cache: f"{folder}/{cache}" for cache in caches}}


def for_peers(environment: dict[str, str], device: str) -> dict[str, str]:
    if device == "cuda":
        return {**environment, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    # These override OpenBLAS's own detection of the CPU, and can pin it to slower kernels.
    overrides = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
    kept = {name: value for name, value in environment.items() if name not in overrides}
    return {**kept, "LD_PRELOAD": "libtcmalloc_minimal.so.4"}


def run(label: str, command: list[str], environment: dict[str, str]) -> list[Timing]:
    print(f"running {label}", file=sys.stderr)
    process = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if process.returncode != 0:
        raise SystemExit(f"{label} failed with status {process.returncode}")
    return [Timing(**json.loads(line)) for line in process.stdout.splitlines()]


def run_round(arguments: argparse.Namespace, environment: dict[str, str]) -> list[Timing]:
    device = f"--device={arguments.device}"
    groups = [f"--group={group}" for group in arguments.group]
    command = [str(arguments.binary.resolve()), device, *groups, *arguments.names]
    timings = run("tracejit", command, environment)
    names = [timing.name for timing in timings]
    if not names:
        raise SystemExit("none of those workloads is in those groups")

    script = str(Path(__file__).with_name("workloads.py"))
    for peer in arguments.peer or PEERS:
        command = [sys.executable, script, device, f"--peer={peer}", *names]
        timings += run(peer, command, for_peers(environment, arguments.device))
    return timings


def fastest(timings: list[Timing]) -> Timing:
    """The best time per call, with the same peer's first result from the earliest round."""
    best = min(timings, key=lambda timing: timing.us)
    earliest = next(timing for timing in timings if timing.peer == best.peer)
    return replace(best, first_ms=earliest.first_ms)


def compare(timings: list[Timing]) -> list[Row]:
    rows = []
    for name in dict.fromkeys(timing.name for timing in timings):
        named = [timing for timing in timings if timing.name == name]
        ours = [timing for timing in named if timing.peer == "tracejit"]
        theirs = [timing for timing in named if timing.peer != "tracejit"]
        rows.append(Row(fastest(ours), fastest(theirs)))
    return rows


def cells(row: Row) -> list[str]:
    ours, theirs = row.tracejit, row.best_peer
    return [
        ours.name,
        f"{ours.us:,.1f}",
        f"{ours.gbps:,.1f}",
        theirs.peer,
        f"{theirs.us:,.1f}",
        f"{row.ratio:.2f}",
        f"{ours.first_ms:,.1f}",
        f"{theirs.first_ms:,.1f}",
    ]


def print_table(header: list[str], body: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * (width - 1) + ":" for width in widths]
    for line in header, rule, *body:
        padded = (cell.rjust(width) for cell, width in zip(line, widths, strict=True))
        print("|", " | ".join(padded), "|")


def print_report(rows: list[Row]) -> None:
    print_table(COLUMNS, [cells(row) for row in rows])
    print()
    means = []
    for group in dict.fromkeys(row.tracejit.group for row in rows):
        ratios = [row.ratio for row in rows if row.tracejit.group == group]
        means.append([group, f"{statistics.geometric_mean(ratios):.2f}"])
    print_table(["group", "geometric mean"], means)


def main() -> None:
    arguments = parse_arguments()
    timings = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(arguments.rounds):
            timings += run_round(arguments, with_caches_in(folder))
    print_report(compare(timings))


if __name__ == "__main__":
    main()
