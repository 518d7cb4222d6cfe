"""Prints docs/ops.md, from the declarations and comments of the public headers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

HEADERS = Path(__file__).parents[1] / "include" / "tracejit"
WITHOUT_FUNCTIONS = ("base", "conversions", "tracejit", "wrappers")
WITHOUT_OPS = (
    "tensor", "size", "trace", "jit", "graph", "aot", "safetensors", "dlpack", "device", "error",
    "compiler", "inspect", "version",
)  # fmt: skip

PREFACE = """\
# Function reference

`make docs` writes this page from the headers in [`include/tracejit/`](../include/tracejit), which
also define the types. Every name has the prefix `tj_`. A parameter or a result with no type is a
`tj_tensor *`.

| form | meaning |
|---|---|
| view | the result shares storage with the first argument |
| `_` | `tj_add_(a, b)` writes into its first operand |
| `_out` | `tj_add_out(out, a, b)` writes into `out` |
"""

COMMENT = r"/\*((?:(?!\*/).)*)\*/"
TOKEN = re.compile(
    rf"^/\* ---- (?P<section>(?:(?!\*/).)*)\*/"
    rf"|(?:^{COMMENT}\n)?^(?P<result>(?!typedef)\w[\w ]*[ *])tj_(?P<name>\w+)"
    rf"\((?P<parameters>[^;]*)\);(?: +{COMMENT})?",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Entry:
    """One function, or several that differ in name alone."""

    names: list[str]
    signature: str
    note: str
    forms: str = ""


@dataclass
class Section:
    text: str
    entries: list[Entry] = field(default_factory=list)


def prose(comment: str) -> str:
    return " ".join(re.sub(r"\n \*", "\n", comment).split())


def markdown(comment: str) -> str:
    return re.sub(r"([|<])", r"\\\1", prose(comment))


def signature(result: str, parameters: str) -> str:
    parameters = re.sub(r"(const )?tj_tensor \*(?!\*|const)|^void$", "", prose(parameters))
    return f"({parameters})" + ("" if result == "tj_tensor *" else f" → {result.strip()}")


def sections_of(header: str) -> list[Section]:
    sections = [Section("")]
    for match in TOKEN.finditer(header):
        if match["section"]:
            sections.append(Section(markdown(match["section"])))
        else:
            note = markdown(" ".join(filter(None, (match[2], match[6]))))
            declared = signature(match["result"], match["parameters"])
            sections[-1].entries.append(Entry([match["name"]], declared, note))
    return sections


def merged_entries(section: Section, all_names: set[str]) -> list[Entry]:
    """The forms of a function are named beside it, and have no entry unless they have a note."""
    entries: list[Entry] = []
    for entry in section.entries:
        (name,) = entry.names
        stem = re.sub(r"_(out)?$", "", name)
        if stem != name and stem in all_names and not entry.note:
            continue
        forms = [f"`{suffix}`" for suffix in ("_", "_out") if name + suffix in all_names]
        entry.forms = " ".join(["view"] * section.text.startswith("Views") + forms)
        last = entries[-1] if entries else None
        if last and not entry.note and last == Entry(last.names, entry.signature, "", entry.forms):
            last.names.append(name)
        else:
            entries.append(entry)
    return entries


def describe_header(path: Path, all_names: set[str]) -> Iterator[str]:
    header = path.read_text()
    yield f"## [{path.name}](../include/tracejit/{path.name})\n"
    yield markdown(re.findall(COMMENT, header, re.DOTALL)[0]) + "\n"
    for section in sections_of(header):
        if entries := merged_entries(section, all_names):
            if section.text:
                yield section.text + "\n"
            yield "| function | parameters | forms | notes |\n|---|---|---|---|"
            for entry in entries:
                names = " ".join(f"`{name}`" for name in entry.names)
                yield f"| {names} | `{entry.signature}` | {entry.forms} | {entry.note} |"
            yield ""


def main() -> None:
    others = [HEADERS / f"{stem}.h" for stem in WITHOUT_OPS]
    with_ops = set(HEADERS.glob("*.h")) - set(others)
    paths = sorted(with_ops, key=lambda path: (path.stem != "ops", path.stem)) + others
    paths = [path for path in paths if path.stem not in WITHOUT_FUNCTIONS]
    matches = (match for path in paths for match in TOKEN.finditer(path.read_text()))
    all_names = {match["name"] for match in matches}
    lines = [PREFACE, *(line for path in paths for line in describe_header(path, all_names))]
    print("\n".join(lines), end="")


if __name__ == "__main__":
    main()
