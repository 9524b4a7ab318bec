"""Fails if a Rust module uses one that lib.rs declares after it, or knows Python outside bindings,
or if the files of a folder use each other in a circle."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

order = re.findall(r"mod (\w+);", Path("rust/lib.rs").read_text())
faults = []
for index, module in enumerate(order):
    later = "|".join([*order[index + 1 :], "pyo3"])
    for path in Path("rust").glob(
        f"{module}/**/*.rs" if Path("rust", module).is_dir() else f"{module}.rs"
    ):
        text = path.read_text()
        outside = " ".join(re.findall(r"crate::[^;]+|pyo3::", text))
        if module != "bindings" and (found := re.search(rf"\b({later})::", outside)):
            faults.append(f"{path} uses {found[1]}")

for folder in (path.parent for path in Path("rust").rglob("mod.rs")):
    texts = {path.stem: path.read_text() for path in folder.glob("*.rs")}
    # A name that mod.rs exports stands for the file that defines it.
    homes = {stem: stem for stem in texts}
    for stem, names in re.findall(r"pub use (\w+)::([^;]+);", texts.pop("mod")):
        homes |= dict.fromkeys(re.findall(r"\w+", names), stem)
    uses = {}
    for stem, text in texts.items():
        names = re.findall(r"\w+", " ".join(re.findall(r"(?m)^use super::([^;]+);", text)))
        uses[stem] = {homes[name] for name in names if name in homes} - {stem}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        faults.append(f"{folder} has a circle of imports: {' → '.join(error.args[1])}")
sys.exit("\n".join(faults) or None)
