"""Interleaves workbench actions with edits to a file and its lexicon, against a plain model."""

import random
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cpa
import polars as pl
import pytest
from cpa import demo
from workbench_fixtures import open_workbench

WORDS = sorted({word for word in demo.TEXT.read_text().lower().split() if word.isalpha()})
ROUND_COUNT = 6


@dataclass(eq=False)
class Pattern:
    implicature: str | None
    name: str | None = None
    """In the project. It is None until a reimport has revealed it."""
    has_workbench_text: bool = False


@dataclass(eq=False)
class Row:
    key: int
    left: str
    right: str
    file_label: str | None = None
    pattern: Pattern | None = None
    is_set_in_workbench: bool = False
    is_removed: bool = False


class Simulation:
    """Knows which pattern each file label and each row stands for, whatever their names."""

    def __init__(self, seed):
        self.rng, self.serial = random.Random(seed), count(100)
        self.has_id_column = seed % 2 == 0
        self.path = Path("lines.csv")
        self.lexicon = {str(label): f"meaning {label}" for label in range(1, 4)}
        self.targets = {label: Pattern(text) for label, text in self.lexicon.items()}
        self.patterns = list(self.targets.values())
        self.rows = []
        self.has_new_label = False
        for _ in range(12):
            self.add_row()

    def set_file_label(self, row, label):
        is_changed, row.file_label = label != row.file_label, label
        if is_changed and not row.is_set_in_workbench and not row.is_removed:
            row.pattern = label and self.targets[label]

    def choose_file_label(self):
        live_labels = [label for label, target in self.targets.items() if target in self.patterns]
        return self.rng.choice([None, *live_labels])

    def add_row(self):
        key = next(self.serial)
        left, right = (" ".join(self.rng.sample(WORDS, 6)) for _ in range(2))
        self.rows.append(Row(key, f"w{key} {left} colour", right))
        self.set_file_label(self.rows[-1], self.choose_file_label())

    def delete_row(self):
        self.rows.remove(self.rng.choice(self.rows))

    def relabel_row(self):
        row = self.rng.choice(self.rows)
        if row not in self.edited_rows:
            self.edited_rows.add(row)
            self.set_file_label(row, self.choose_file_label())

    def shuffle_rows(self):
        self.rng.shuffle(self.rows)

    def respell_rows(self):
        for row in self.rows:
            row.left = row.left.replace("colour", "color")

    def rename_file(self):
        self.path.unlink(missing_ok=True)
        self.path = Path(f"lines-{next(self.serial)}.csv")

    def add_lexicon_entry(self):
        label = str(len(self.lexicon) + 1)
        self.lexicon[label] = f"meaning {next(self.serial)}"
        self.targets[label] = Pattern(self.lexicon[label])
        self.patterns.append(self.targets[label])
        self.has_new_label = True

    def correct_implicature(self):
        label = self.rng.choice(list(self.lexicon))
        pattern = self.targets[label]
        if pattern.implicature == self.lexicon[label]:
            pattern.implicature = self.lexicon[label] = f"corrected {next(self.serial)}"
        elif pattern.has_workbench_text:
            self.lexicon[label] = f"overruled {next(self.serial)}"

    def edit_files(self):
        self.edited_rows = set()
        edits = [self.add_row, self.delete_row, self.shuffle_rows, self.add_lexicon_entry]
        edits += [self.correct_implicature, self.relabel_row, self.relabel_row]
        # A renamed file is known by its text, so one round does not change both.
        edits.append(self.rng.choice([self.respell_rows, self.rename_file]))
        for edit in self.rng.choices(edits, k=4):
            edit()

    def write_files(self):
        table = pl.DataFrame(
            [(row.key, "fire", row.file_label, row.left, "fired", row.right) for row in self.rows],
            schema=dict.fromkeys(["id", "verb", "pattern", "left", "node", "right"], pl.String),
            orient="row",
        )
        table.drop([] if self.has_id_column else "id").write_csv(self.path)
        lexicon = {"pattern": list(self.lexicon), "implicature": list(self.lexicon.values())}
        pl.DataFrame(lexicon).write_csv("patterns.csv")

    def choose_line(self, tab):
        row = self.rng.choice([row for row in self.rows if not row.is_removed])
        return row, tab.get_line_ids(left=row.left)

    def label_line(self, tab):
        row, line_ids = self.choose_line(tab)
        row.pattern, row.is_set_in_workbench = self.rng.choice(self.patterns), True
        tab.execute_command("label", lines=line_ids, pattern=row.pattern.name)

    def remove_line(self, tab):
        row, line_ids = self.choose_line(tab)
        row.is_removed = True
        tab.execute_command("remove", lines=line_ids)

    def create_pattern(self, tab):
        pattern = Pattern(f"created {next(self.serial)}", has_workbench_text=True)
        tab.execute_command("create", lines=[], implicature=pattern.implicature)
        self.patterns.append(pattern)

    def describe_pattern(self, tab):
        pattern = self.rng.choice(self.patterns)
        pattern.implicature, pattern.has_workbench_text = f"described {next(self.serial)}", True
        name = self.rng.choice([pattern.name, f"name{next(self.serial)}"])
        tab.execute_command(
            "describe", pattern=pattern.name, name=name, implicature=pattern.implicature
        )

    def renumber_patterns(self, tab):
        tab.execute_command("move", pattern=self.rng.choice(self.patterns).name, place=0)
        tab.execute_command("renumber")

    def drop_pattern(self, tab):
        if len(self.patterns) < 3:
            return
        dropped, survivor = self.rng.sample(self.patterns, 2)
        self.patterns.remove(dropped)
        if self.rng.random() < 0.5:
            tab.execute_command("merge", pattern=dropped.name, into=survivor.name)
            self.targets |= {key: survivor for key, old in self.targets.items() if old is dropped}
        else:
            tab.execute_command("delete", pattern=dropped.name)
            survivor = None
        for row in self.rows:
            row.pattern = survivor if row.pattern is dropped else row.pattern

    def undo_renumbering(self, tab):
        revision = tab.project.revision
        self.renumber_patterns(tab)
        for _ in range(tab.project.revision - revision):
            tab.execute_command("undo")

    def work_in(self, tab):
        actions = [self.label_line, self.remove_line, self.create_pattern, self.describe_pattern]
        actions += [self.renumber_patterns, self.drop_pattern, self.undo_renumbering]
        for action in self.rng.choices(actions, weights=[3, 1, 1, 1, 3, 1, 1], k=3):
            action(tab)
            self.assert_matches(tab)

    def assert_matches(self, tab):
        patterns = tab.project.select_patterns("fire")
        assert sorted(patterns["implicature"]) == sorted(each.implicature for each in self.patterns)
        names = dict(patterns["implicature", "pattern"].rows())
        for pattern in self.patterns:
            pattern.name = names[pattern.implicature]
        expected = [
            (row.left, row.pattern and row.pattern.name) for row in self.rows if not row.is_removed
        ]
        assert sorted(tab.get_lines()["left", "pattern"].rows()) == sorted(expected)

    def import_files(self):
        """An import may stop only if the files have a new label, and must then change nothing."""
        self.write_files()
        before = Path("work.project").read_bytes() if Path("work.project").exists() else None
        try:
            with open_workbench(self.path, patterns="patterns.csv"):
                pass
        except cpa.CpaError as error:
            assert self.has_new_label and "--file-labels own" in str(error)
            assert Path("work.project").read_bytes() == before
        self.has_new_label = False
        return open_workbench(self.path, patterns="patterns.csv", file_labels="own")


@pytest.mark.parametrize("seed", range(16))
def test_reimport_matches_model_after_random_actions_and_edits(seed):
    simulation = Simulation(seed)
    for _ in range(ROUND_COUNT):
        with simulation.import_files() as tab:
            simulation.assert_matches(tab)
            simulation.work_in(tab)
        simulation.edit_files()
