"""Turns the saved JSON lines into Markdown tables."""

import json
import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from networks import NEW_TOKENS
from workloads import Workload, suite

# Relative to a sample's size plus the root mean square of all. TF32 does not pass as float32.
TOLERANCES = {"float32": 1e-4, "bfloat16": 0.06}
CEILING_ROWS = {"float32": "matmul_f32", "bfloat16": "matmul_bf16"}


@dataclass
class Figures:
    """What is known of one peer on one workload."""

    peer: str
    version: str = ""
    us: float = math.inf
    gbps: float = 0
    first_ms: dict[str, float] = field(default_factory=dict)  # by the state of the disk cache
    contended: bool = False
    peak_mb: float | None = None
    workspace_over_live: float | None = None
    samples: str = ""
    error: str = ""

    def add(self, record: dict[str, Any]) -> None:
        if record.get("us", math.inf) < self.us:
            self.us, self.gbps = record["us"], record.get("gbps", 0)
        if "first_ms" in record:
            self.first_ms.setdefault(record.get("cache", "cold"), record["first_ms"])
        for key in "version", "contended", "peak_mb", "workspace_over_live", "samples", "error":
            setattr(self, key, getattr(self, key) or record.get(key, getattr(self, key)))

    @property
    def counts(self) -> bool:
        return not self.error and self.us < math.inf

    def first(self, cache: str) -> str:
        if cache not in self.first_ms:
            return ""
        return f"{self.first_ms[cache]:,.0f}" + "*" * self.contended


@dataclass
class Row:
    name: str
    workload: Workload
    ours: Figures
    peers: list[Figures]

    @property
    def best(self) -> Figures | None:
        return min((peer for peer in self.peers if peer.counts), key=lambda p: p.us, default=None)

    @property
    def ratio(self) -> float | None:
        return self.best.us / self.ours.us if self.best and self.ours.counts else None

    @property
    def least_us(self) -> float:
        return min(each.us if each.counts else math.inf for each in (self.ours, *self.peers))

    def check_samples(self) -> None:
        """Holds everyone's samples against those of the first peer, which is eager if it ran."""
        sampled = [peer for peer in self.peers if peer.samples]
        if not sampled:
            return
        expected = np.array(sampled[0].samples.split(), float)
        allowed = TOLERANCES[self.workload.dtype] * (abs(expected) + np.mean(expected**2) ** 0.5)
        for each in self.ours, *sampled:
            found = np.array(each.samples.split(), float)
            agrees = found.shape == expected.shape and np.all(abs(found - expected) <= allowed)
            if each.counts and not agrees:
                each.error = f"its result differs from that of {sampled[0].peer}"


def read(paths: list[Path]) -> dict[str, list[Row]]:
    """Gives the rows of each device. A peer's figures in a later file replace the earlier ones."""
    found: dict[tuple[str, str], dict[str, Figures]] = defaultdict(dict)
    for path in paths:
        in_file: dict[tuple[str, str, str], Figures] = {}
        for record in map(json.loads, path.read_text().splitlines()):
            key = record["device"], record["name"], record["peer"]
            in_file.setdefault(key, Figures(record["peer"])).add(record)
        for (device, name, peer), figures in in_file.items():
            found[device, name][peer] = figures

    results = defaultdict(list)
    for device in dict.fromkeys(device for device, _ in found):
        for name, workload in suite(device).items():
            if by_peer := found.get((device, name)):
                ours = by_peer.pop("tracejit", Figures("tracejit"))
                row = Row(name, workload, ours, [by_peer[peer] for peer in sorted(by_peer)])
                row.check_samples()
                results[device].append(row)
    return results


class Ceilings:
    """The best rates that anyone reached in the limit group, per microsecond; 0 if unknown."""

    def __init__(self, rows: list[Row]) -> None:
        named = {row.name: row for row in rows}
        copy = named.get("copy")
        self.bytes = moved_bytes(copy) / copy.least_us if copy else 0
        self.flops = {
            dtype: named[name].workload.flops / named[name].least_us if name in named else 0
            for dtype, name in CEILING_ROWS.items()
        }

    def share(self, row: Row) -> str:
        if row.workload.group in ("small", "index", "pdist") or not row.ours.counts:
            return ""  # neither rate bounds these
        if row.workload.flops:
            work, rate = row.workload.flops, self.flops[row.workload.dtype]
        else:
            work, rate = moved_bytes(row), self.bytes
        return f"{work / rate / row.ours.us:.0%}" if rate else ""

    def __str__(self) -> str:
        rates = [f"{self.bytes / 1e3:,.1f} GB/s"] if self.bytes else []
        rates += [f"{r / 1e3:,.0f} GFLOP/s in {dtype}" for dtype, r in self.flops.items() if r]
        return f"Ceilings: {', '.join(rates) or 'not measured'}."


def moved_bytes(row: Row) -> float:
    return row.workload.weight_bytes or row.ours.gbps * 1e3 * row.ours.us


def number(value: float | None, digits: int = 1) -> str:
    return "" if value is None or value == math.inf else f"{value:,.{digits}f}"


def print_table(header: list[str], body: list[list[str]]) -> None:
    if body:
        print("|", " | ".join(header), "|")
        print("|---|" + "--:|" * (len(header) - 1))
        for cells in body:
            print("|", " | ".join(cells), "|")
        print()


def print_rows(rows: list[Row], ceilings: Ceilings) -> None:
    def cells(row: Row) -> list[str]:
        best = row.best or Figures("")
        peaks = [peer.peak_mb for peer in row.peers if peer.counts and peer.peak_mb is not None]
        return [
            row.name,
            "failed" if row.ours.error else number(row.ours.us),
            best.peer,
            number(best.us),
            number(row.ratio, 2),
            ceilings.share(row),
            row.ours.first("cold"),
            best.first("cold"),
            number(row.ours.peak_mb),
            number(min(peaks, default=None)),
        ]

    header = ["workload", "µs", "best peer", "its µs", "ratio", "of ceiling"]
    header += ["first result, ms", "its first", "peak MB", "peers' least"]
    print_table(header, [cells(row) for row in rows])


def print_groups(rows: list[Row]) -> None:
    ratios = defaultdict(list)
    for row in rows:
        if row.ratio:
            ratios[row.workload.group].append(row.ratio)
    body = [
        [group, number(statistics.geometric_mean(values), 2), number(min(values), 2)]
        for group, values in ratios.items()
    ]
    print_table(["group", "geometric mean", "lowest ratio"], body)


def print_models(rows: list[Row]) -> None:
    def cells(row: Row, each: Figures) -> list[str]:
        return [
            row.name if each is row.ours else "",
            each.peer,
            number(each.us / 1e3, 3),
            number(NEW_TOKENS * 1e6 / each.us) if row.name == "gpt2_decode" else "",
            each.first("cold"),
            each.first("warm"),
            number(each.peak_mb),
            number(each.workspace_over_live, 2),
        ]

    header = ["model", "by", "ms", "tokens/s", "first result, ms", "with a warm cache"]
    header += ["peak MB", "workspace over live"]
    models = [row for row in rows if row.workload.group == "models"]
    body = [cells(row, each) for row in models for each in (row.ours, *row.peers) if each.counts]
    print_table(header, body)


def print_notes(rows: list[Row]) -> None:
    peers = [peer for row in rows for peer in row.peers]
    print("Peers:", ", ".join(sorted({peer.version for peer in peers if peer.version})) + ".")
    if any(peer.contended for peer in peers):
        print("A first result with * was compiled on one thread, beside the other peers.")
    for row in rows:
        if row.ours.samples and not any(peer.samples for peer in row.peers):
            print(f"{row.name} is unchecked, since no peer gave a result.")
        for each in row.ours, *row.peers:
            if each.error:
                print(f"{each.peer} failed on {row.name}: {each.error}")


def print_all(results: dict[str, list[Row]]) -> None:
    for device, rows in results.items():
        ceilings = Ceilings(rows)
        print(f"## {device}\n\n{ceilings}\n")
        print_rows(rows, ceilings)
        print_groups(rows)
        print_models(rows)
        print_notes(rows)
        print()
