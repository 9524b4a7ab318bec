"""Measure the actual and reported accuracy of the workbench's suggestions as labels are added.

A simulated user labels each verb's lines in the default order. A drafted pattern maps to the
majority sense of its lines, and is merged into an earlier pattern of that sense when suggested.
"""

import tempfile
from collections import Counter
from pathlib import Path

import cpa
import numpy as np
import polars as pl
from common import parse_arguments, prepare_starter_cache
from cpa.project.database import ClientState, Project
from cpa.workbench.commands import label_commands, pattern_commands
from cpa.workbench.drafts import Draft
from cpa.workbench.importing import importer
from cpa.workbench.resources import Resources
from cpa.workbench.snapshot import Snapshot, VerbTexts
from cpa.workbench.suggestions import Suggestions

REPORTED_LABEL_COUNTS, LABELS_PER_ROUND, MIN_LINE_COUNT = (10, 20, 40), 5, 100
CLIENT = ClientState("user", 0)


class SimulatedUser:
    def __init__(self, lines, resources, directory, has_draft):
        self.verb = lines["verb"][0]
        self.gold = lines["pattern"].str.split("|").to_list()
        self.project = Project(Path(tempfile.mkdtemp(dir=directory), "project"))
        importer.Importer(self.project, {}, None, None).import_files([lines.drop("pattern")])
        self.texts = VerbTexts.from_project(self.project, self.verb, resources)
        self.texts.encoded_count = len(lines)
        self.sense_by_pattern = {}
        if has_draft:
            draft = Draft.from_snapshot(self.take_snapshot())
            with self.project.begin_change(self.verb, CLIENT) as change_set:
                draft.apply(change_set)
            drafted = self.take_snapshot().labels["drafted"]
            pairs = Counter(
                zip(drafted, (gold_senses[0] for gold_senses in self.gold), strict=True)
            )
            self.sense_by_pattern = {
                name: sense for (name, sense), _ in pairs.most_common()[::-1] if name
            }
        self.pattern_by_sense = {}

    def take_snapshot(self):
        return Snapshot.from_project(self.project, self.verb, self.texts)

    def label(self, suggestions, count):
        for index in suggestions.table["label_next"].arg_sort(nulls_last=True).head(count):
            sense, suggested = self.gold[index][0], suggestions.table["predicted"][index]
            with self.project.begin_change(self.verb, CLIENT) as change_set:
                if sense not in self.pattern_by_sense:
                    drafted = [
                        name
                        for name, pattern_sense in self.sense_by_pattern.items()
                        if pattern_sense == sense
                    ]
                    self.pattern_by_sense[sense] = (
                        drafted[-1]
                        if drafted
                        else pattern_commands.create_pattern(change_set, None, {})
                    )
                    self.sense_by_pattern[self.pattern_by_sense[sense]] = sense
                name = self.pattern_by_sense[sense]
                pattern_exists = suggested in self.project.select_patterns(self.verb)["pattern"]
                if (
                    pattern_exists
                    and suggested != name
                    and self.sense_by_pattern.get(suggested) == sense
                ):
                    pattern_commands.merge_patterns(change_set, suggested, name)
                label_commands.label_lines(change_set, [self.texts.table["id"][index]], name)

    def accept_all(self, suggestions):
        rows = suggestions.table.with_columns(self.texts.table["id"]).drop_nulls("label_next")
        with self.project.begin_change(self.verb, CLIENT) as change_set:
            label_commands.accept_suggestions(
                change_set, dict(rows.select("id", "predicted").rows())
            )

    def score_suggestions(self, suggestions):
        """Return the correctness and displayed confidence of each unverified prediction."""
        is_correct = [
            self.sense_by_pattern.get(predicted) in gold
            for predicted, gold in zip(suggestions.assigned_patterns, self.gold, strict=True)
        ]
        table = suggestions.table.select("confidence", is_correct=pl.Series(is_correct))
        return table.filter(suggestions.snapshot.labels["how"].ne_missing("key"))


def simulate_labelling(lines, resources, directory, has_draft):
    user = SimulatedUser(lines, resources, directory, has_draft)
    suggestions = Suggestions.compute(user.take_snapshot())
    for count in range(LABELS_PER_ROUND, REPORTED_LABEL_COUNTS[-1] + 1, LABELS_PER_ROUND):
        user.label(suggestions, LABELS_PER_ROUND)
        suggestions = Suggestions.compute(user.take_snapshot())
        if count in REPORTED_LABEL_COUNTS:
            yield (
                f"{count} labels",
                suggestions.estimate.accuracy,
                user.score_suggestions(suggestions),
            )
    user.accept_all(suggestions)
    suggestions = Suggestions.compute(user.take_snapshot())
    yield (
        "The rest accepted in bulk",
        suggestions.estimate.accuracy,
        user.score_suggestions(suggestions),
    )


def compute_calibration_error(scored):
    bins = scored.drop_nulls().group_by((10 * pl.col("confidence")).floor().alias("bin"))
    gaps = bins.agg(gap=(pl.col("confidence") - pl.col("is_correct")).sum().abs(), lines=pl.len())
    return gaps["gap"].sum() / gaps["lines"].sum() if len(gaps) else np.nan


def print_report(verbs, resources, directory, has_draft):
    title = "With a draft" if has_draft else "With none"
    print(f"| {title} | Reported | Real | Mean error for a verb | Calibration error |")
    for stage in zip(
        *(list(simulate_labelling(lines, resources, directory, has_draft)) for lines in verbs),
        strict=True,
    ):
        titles, reported, scored = zip(*stage, strict=True)
        actual = 100 * np.array([value["is_correct"].mean() for value in scored])
        reported = 100 * np.array(reported, float)
        statistics = np.nanmean(reported), actual.mean(), np.nanmean(np.abs(reported - actual))
        error = compute_calibration_error(pl.concat(scored))
        print(f"| {titles[0]} |", *(f"{value:.1f} |" for value in statistics), f"{error:.3f} |")


if __name__ == "__main__":
    args = parse_arguments(__doc__, part={"default": "train"})
    prepare_starter_cache(args)
    table = cpa.read_concordance(args.data / "senseval3" / f"{args.part}.tsv").table
    verbs = [
        verb_lines for verb_lines in table.partition_by("verb") if len(verb_lines) >= MIN_LINE_COUNT
    ]
    print(len(verbs), "verbs")
    with tempfile.TemporaryDirectory() as directory:
        for has_draft in (True, False):
            print_report(verbs, Resources(), directory, has_draft)
