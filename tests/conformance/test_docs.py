"""The reference is current and complete, what the pages name exists, and Python's example runs."""

import re
import subprocess
import sys
from pathlib import Path

import tracejit as tj

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_reference_is_current():
    fresh = subprocess.check_output([sys.executable, ROOT / "scripts" / "op_reference.py"])
    is_current = fresh == (ROOT / "docs" / "ops.md").read_bytes()
    assert is_current, "run `make docs`"


def test_the_reference_has_every_function_that_the_library_exports():
    library = Path(tj.__file__).with_name("libtracejit.so")
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    exported = set(re.findall(r" T tj_(\w+)", symbols))

    documented = set()
    reference = (ROOT / "docs" / "ops.md").read_text()
    for names, forms in re.findall(r"^\| (.*?) \| `\(.*?` \| (.*?) \|", reference, re.MULTILINE):
        suffixes = ["", *re.findall(r"`(\w+)`", forms)]
        documented |= {name + suffix for name in re.findall(r"\w+", names) for suffix in suffixes}
    assert "add_out" in exported
    assert documented == exported


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_name_and_source_file_that_a_page_mentions_exists():
    text = " ".join(page.read_text() for page in PAGES)
    headers = " ".join(path.read_text() for path in (ROOT / "include" / "tracejit").glob("*.h"))
    name = r"\b(?:tj|TJ)_\w+\b(?!…)"
    assert set(re.findall(name, text)) - set(re.findall(name, headers)) == set()
    folders = "|".join(path.name for path in ROOT.iterdir() if not path.name.startswith("build"))
    paths = re.findall(rf"`((?:{folders})/[\w./]*)`", text)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL
    )
    names = {}
    exec(example, names)
    assert names["y"].shape == (1000, 4)
    assert names["losses"][-1] < names["losses"][0] / 10
