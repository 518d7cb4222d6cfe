#!/usr/bin/env python3
"""Runs TraceJIT and its peers in turn, saves each figure as a JSON line, and prints the tables.

The peers run under this same Python. docs/benchmark.md explains the columns.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import report
from peer import PEERS, runs
from workloads import suite

CACHES = [
    "CUDA_CACHE_PATH",
    "JAX_COMPILATION_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRACEJIT_CACHE_DIR",
    "TRITON_CACHE_DIR",
]
ROWS_PER_PARALLEL_JOB = 16


@dataclass(frozen=True)
class Job:
    """The workloads that one process does, and the folder of its disk caches."""

    peer: str
    names: list[str]
    folder: Path


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path, results: TextIO) -> None:
        self.arguments = arguments
        self.results = results
        self.suite = suite(arguments.device)
        self.started = time.monotonic()
        self.jobs = [
            Job(peer, names, folder / f"{peer}-{names[0]}")
            for peer in ["tracejit", *(arguments.peer or PEERS)]
            for names in self.shares(peer)
            if names
        ]

    def is_model(self, name: str) -> bool:
        return self.suite[name].group == "models"

    def shares(self, peer: str) -> Iterator[list[str]]:
        """Each of TraceJIT's models has its own process, since they have kernels in common."""
        names = [
            name
            for name in self.arguments.names
            if peer == "tracejit" or runs(peer, self.arguments.device, name, self.suite[name])
        ]
        if peer != "tracejit" and (peer == "eager" or not self.arguments.parallel):
            yield names
            return
        others = [name for name in names if not self.is_model(name)]
        parts = 1 if peer == "tracejit" else -(-len(others) // ROWS_PER_PARALLEL_JOB)
        yield from (others[part::parts] for part in range(parts))
        yield from ([name] for name in names if self.is_model(name))

    def environment(self, job: Job) -> dict[str, str]:
        variables = {**os.environ, **{cache: str(job.folder / cache) for cache in CACHES}}
        if job.peer == "tracejit":
            return variables
        if variables.pop("PYTHONDONTWRITEBYTECODE", None):
            # Without bytecode, a peer's late imports would add seconds to its first results.
            variables["PYTHONPYCACHEPREFIX"] = str(job.folder.parent / "bytecode")
        if self.arguments.parallel:
            variables["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        if self.arguments.device == "cuda":
            return {**variables, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        # These override OpenBLAS's own detection of the CPU, and can pin it to slower kernels.
        for override in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
            variables.pop(override, None)
        preloads = f"libtcmalloc_minimal.so.4 {variables.get('LD_PRELOAD', '')}"
        return {**variables, "LD_PRELOAD": preloads}

    def start(self, job: Job, *flags: str) -> subprocess.Popen[str]:
        job.folder.mkdir(exist_ok=True)
        if job.peer == "tracejit":
            command = [str(self.arguments.binary.resolve())]
        else:
            script = str(Path(__file__).with_name("peer.py"))
            command = [sys.executable, script, f"--peer={job.peer}", f"--folder={job.folder}"]
        command += [f"--device={self.arguments.device}", *flags, *job.names]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, env=self.environment(job), stdin=pipe, stdout=pipe, text=True
        )

    def save(self, record: dict[str, Any]) -> None:
        self.results.write(json.dumps({"device": self.arguments.device, **record}) + "\n")
        self.results.flush()
        if figures := [f"{key} {record[key]}" for key in ("us", "error") if key in record]:
            elapsed = time.monotonic() - self.started
            print(f"{elapsed:4.0f} s", record["peer"], record["name"], *figures, file=sys.stderr)

    def collect(self, process: subprocess.Popen[str], **marks: object) -> set[str]:
        """Saves lines up to an empty one, and gives the names of the workloads in them."""
        assert process.stdout
        names = set()
        while line := process.stdout.readline().strip():
            record = json.loads(line)
            self.save({**record, **marks})
            names.add(record["name"])
        return names

    def run(self, job: Job, *flags: str, **marks: object) -> None:
        """After a crash, runs each workload that was left out alone, to find the one at fault."""
        with self.start(job, *flags) as process:
            done = self.collect(process, **marks)
        missing = [name for name in job.names if name not in done]
        if process.returncode != 0 and (len(job.names) == 1 or not missing):
            error = f"it ended with status {process.returncode}"
            self.save({"name": job.names[-1], "peer": job.peer, "error": error})
        elif process.returncode != 0:
            for name in missing:
                self.run(Job(job.peer, [name], job.folder), *flags, **marks)

    def compile_together_then_time(self, jobs: list[Job], **marks: object) -> None:
        processes = [self.start(job, "--hold") for job in jobs]
        with ThreadPoolExecutor(len(jobs) or 1) as pool:
            list(pool.map(lambda process: self.collect(process, **marks), processes))
        for job, process in zip(jobs, processes, strict=True):
            with contextlib.suppress(BrokenPipeError):
                assert process.stdin
                os.write(process.stdin.fileno(), b"\n")
            done = self.collect(process, **marks)
            for name in set(job.names) - done:
                self.save({"name": name, "peer": job.peer, "error": "it gave no time"})
        with ThreadPoolExecutor(len(jobs) or 1) as pool:
            list(pool.map(subprocess.Popen.communicate, processes))

    def time_all(self, cache: str) -> None:
        together = [job for job in self.jobs if self.arguments.parallel and job.peer != "tracejit"]
        for job in self.jobs:
            if job not in together:
                self.run(job, cache=cache)
        self.compile_together_then_time(together, cache=cache, contended=True)

    def time_warm_starts(self) -> None:
        """A new process for the models' first results, with the disk caches as they were left."""

        def run(job: Job, **marks: object) -> None:
            names = [name for name in job.names if self.is_model(name)]
            if names and job.peer != "eager":
                self.run(Job(job.peer, names, job.folder), "--first-only", cache="warm", **marks)

        together = [job for job in self.jobs if self.arguments.parallel and job.peer != "tracejit"]
        for job in self.jobs:
            if job not in together:
                run(job)
        with ThreadPoolExecutor(len(together) or 1) as pool:
            list(pool.map(lambda job: run(job, contended=True), together))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--binary", type=Path, help="the path of tracejit_bench")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--group", action="append", default=[], help="repeatable; adds to the named workloads")
    add("--peer", action="append", choices=PEERS, help="repeatable; default: all")
    add("--rounds", type=int, default=1, help="a time is the best of this many")
    add("--parallel", action="store_true", help="compile all peers at once, then time in turn")
    add("--no-warm-starts", action="store_true", help="skip first results with a warm disk cache")
    add("--results", type=Path, default=Path("bench.jsonl"), help="where to save the figures")
    add("--read", type=Path, action="append", help="repeatable; print saved figures, run nothing")
    add("--chart", type=Path, help="draw the ratios into this SVG file")
    add("names", nargs="*", help="workloads; with no group either, all run")
    arguments = parser.parse_args()
    if not arguments.read and not arguments.binary:
        parser.error("either --binary or --read is needed")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    table = suite(arguments.device)
    words = {*arguments.names, *arguments.group}
    if unknown := words - {*table, *(workload.group for workload in table.values())}:
        parser.error(f"no workload or group on {arguments.device} is named {min(unknown)}")
    arguments.names = [name for name in table if not words or words & {name, table[name].group}]
    return arguments


def measure(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder, arguments.results.open("w") as results:
        bench = Bench(arguments, Path(folder), results)
        bench.time_all("cold")
        for _ in range(arguments.rounds - 1):
            bench.time_all("warm")
        if arguments.rounds == 1 and not arguments.no_warm_starts:
            bench.time_warm_starts()


def main() -> None:
    arguments = parse_arguments()
    if not arguments.read:
        measure(arguments)
    results = report.read(arguments.read or [arguments.results])
    report.print_all(results)
    if arguments.chart:
        import chart

        chart.draw(results, arguments.chart)
    if any(row.ours.error for rows in results.values() for row in rows):
        raise SystemExit("TraceJIT failed on a workload, or its result was wrong")


if __name__ == "__main__":
    main()
