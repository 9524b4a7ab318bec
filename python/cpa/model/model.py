"""The model that users fit, save and apply."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from functools import lru_cache, partial, reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.classifiers import ALL_CLASSIFIERS, DEFAULT_METHOD
from cpa.classifiers.base import AnyClassifier
from cpa.classifiers.inventory import PatternInventory
from cpa.corpus.corpus import Corpus
from cpa.data.dataset import LineDataset
from cpa.data.duplicates import Deduplication, compute_fingerprints
from cpa.entries import drafted_text
from cpa.entries.entry_data import EntryData
from cpa.entries.examples import select_examples
from cpa.errors import check_range
from cpa.io.concordance import ConcordanceInput, read_concordance
from cpa.io.import_report import ImportReport, format_count
from cpa.io.readers import TableInput
from cpa.model import batch_tagging, corpus_shares, explanation, unknown_verbs
from cpa.model.file_format import MODEL_FORMAT, check_no_verbs_lost
from cpa.model.output_columns import align_to_input_rows, append_output_columns
from cpa.model.predictions import Predictions
from cpa.model.training_config import FitResult, TrainingConfig, is_training_line
from cpa.storage.container import StateDict, compute_checksum
from cpa.text import inflections
from cpa.text.tagger import Tagger
from cpa.utils import executors, limits
from cpa.utils.arrays import BoolArray
from cpa.utils.files import StrPath, get_file_signature
from cpa.utils.permissions import deny_permissions, find_denied_bits
from cpa.utils.progress import log
from cpa.vectors.vectors import Vectors


class TagOptions(NamedTuple):
    """The options of `Model.tag`."""

    verb: str | None
    min_confidence: float
    explain: bool
    fast: bool


@dataclass(frozen=True, repr=False)
class Model:
    """Predicts the pattern of each verb occurrence. Self-contained, except for any encoder."""

    classifier: AnyClassifier
    fast_classifier: AnyClassifier | None
    """The same classifier fitted without the encoder, or None if there is no encoder."""
    tagger: Tagger
    entries: EntryData
    fingerprints: NDArray[np.uint64]
    """Sorted hashes of the training lines, from `compute_fingerprints`."""
    credits: str = ""
    path: Path | None = None
    """The file that the model was loaded from, if any."""
    reading: ImportReport | None = None
    """The import report of the training lines. None for a loaded model."""

    @classmethod
    def fit(
        cls,
        lines: ConcordanceInput,
        *,
        method: str = DEFAULT_METHOD,
        patterns: TableInput | None = None,
        vectors: Vectors | StrPath | None = None,
        encoder: str | None = None,
        corpus: Corpus | StrPath | None = None,
        columns: Mapping[str, str | int] | None = None,
        verb: str | None = None,
        sheet: str | None = None,
        normal_only: bool = False,
        examples: int = 10,
        reach: int | None = None,
        definition_weight: float | None = None,
        min_score: float | None = None,
        min_diff: float | None = None,
        spacy_model: str | None = None,
        seed: int = 1,
    ) -> Self:
        """Fit a model to labelled concordance lines.

        An option that `method` does not use raises `CpaError`.

        Args:
            lines: A path, a polars DataFrame, or an iterable of these.
            method: The name of the classifier, as in `cpa fit --method`.
            patterns: A path or table with each pattern's notation and implicature.
            vectors: Word vectors, their path, or `starter`.
            encoder: The name or directory of a transformer encoder, or `starter`.
            corpus: A prepared corpus or its directory, for `bootstrap`.
            columns: Maps a role to a column name or 1-based number, as in `{"node": 3}`.
            verb: Read only this verb's lines. Also the verb of lines that name none.
            sheet: The worksheet to read from a workbook.
            normal_only: Exclude exploitations from training.
            examples: The number of lines to store per pattern. With 0 the model stores no line and
                no proper name, as a corpus's licence may require.
            reach: The size of the context window, in words on each side of the node.
            definition_weight: The weight of a pattern's definition relative to its lines.
            min_score: For `bootstrap`, the minimum score of the best pattern.
            min_diff: For `bootstrap`, the minimum margin over the second-best pattern.
            spacy_model: The name or directory of the spaCy model that tags the lines.
            seed: The random seed.

        Returns:
            The fitted model, with the import report in `reading`.
        """
        check_range("examples", examples, 0, 1_000_000)
        concordance = read_concordance(lines, columns=columns, verb=verb, sheet=sheet)
        concordance = concordance.with_patterns(patterns)
        config = TrainingConfig.from_options(
            concordance.lexicon,
            method,
            vectors=vectors,
            encoder=encoder,
            corpus=corpus,
            reach=reach,
            definition_weight=definition_weight,
            min_score=min_score,
            min_diff=min_diff,
            spacy_model=spacy_model,
            seed=seed,
        )
        config = replace(config, keeps_names=examples > 0)
        dataset, import_report = config.load_dataset(concordance, normal_only)
        labelled = dataset.filter(is_training_line(normal_only)).with_tagger(config.tagger)
        model = cls.from_fit_result(config, config.fit(labelled), labelled, examples, import_report)
        return model.with_drafts(concordance.drafts)

    @classmethod
    def from_fit_result(
        cls,
        config: TrainingConfig,
        fit_result: FitResult,
        dataset: LineDataset,
        examples_per_pattern: int,
        import_report: ImportReport | None,
        is_example_candidate: BoolArray | bool = True,
    ) -> Self:
        """Build a model from `fit_result`. Examples come from lines with `is_example_candidate`."""
        fast_settings = fit_result.classifier.fast_settings
        fast_result = (
            replace(config, settings=fast_settings).fit(dataset) if fast_settings else None
        )
        entries = EntryData.from_dataset(
            dataset[Deduplication.from_dataset(dataset).unique_indices],
            select_training_examples(
                fit_result, dataset, examples_per_pattern, is_example_candidate
            ),
            keeps_names=examples_per_pattern > 0,
        )
        return cls(
            classifier=fit_result.classifier,
            fast_classifier=fast_result.classifier if fast_result else None,
            tagger=dataset.tagger,
            entries=replace(
                entries, confusions=(fast_result or fit_result).compute_confusions(dataset)
            ),
            fingerprints=np.unique(compute_fingerprints(dataset)),
            reading=import_report,
        )

    def with_drafts(self, drafts: pl.DataFrame, auto_labelled: pl.DataFrame | None = None) -> Self:
        """Return a copy with missing pattern texts filled from `drafts` and flagged as drafted.

        `auto_labelled` has the `verb` and `pattern` of each line that cpa labelled.
        """
        if drafts.is_empty() and auto_labelled is None:
            return self
        patterns, drafted_parts = drafted_text.fill_missing_definitions(
            self.patterns, drafts, auto_labelled
        )
        entries = replace(self.entries, drafted=drafted_parts)
        return replace(
            self.with_patterns(patterns),
            entries=entries,
            credits=drafted_text.get_credits(drafted_parts),
        )

    def with_patterns(self, patterns: pl.DataFrame) -> Self:
        """Return a copy with new counts or texts for its `patterns`, in the same order."""
        fast_classifier = self.fast_classifier and self.fast_classifier.with_patterns(patterns)
        return replace(
            self,
            classifier=self.classifier.with_patterns(patterns),
            fast_classifier=fast_classifier,
        )

    @classmethod
    def load(
        cls, path: StrPath, *, spacy_model: str | None = None, encoder: str | None = None
    ) -> Self:
        """Load a saved model.

        Args:
            path: The model file, or `starter`.
            spacy_model: The name or directory of its spaCy model, if that has moved.
            encoder: The directory of its encoder, if that has moved and is not beside the model.

        Returns:
            The model, upgraded in memory to the current format version.
        """
        path = MODEL_FORMAT.locate(path)
        state = MODEL_FORMAT.load(path)
        classifier_class = ALL_CLASSIFIERS.get(state["method"])
        if classifier_class is None or not set(state["blocks"]) <= set(
            classifier_class.supported_feature_groups
        ):
            raise CpaError(f"{path} has a method or features that this cpa lacks. Upgrade cpa.")
        model = replace(cls.from_state_dict(state), path=path.resolve())
        if spacy_model:
            model = replace(model, tagger=replace(model.tagger, spacy_model=spacy_model))
        if stored_encoder := model.classifier.feature_extractor.encoder:
            checkpoint = stored_encoder.embedder.checkpoint.relocate(encoder, path)
            if checkpoint != stored_encoder.embedder.checkpoint:
                classifier = model.classifier.with_encoder(
                    stored_encoder.with_checkpoint(checkpoint)
                )
                model = replace(model, classifier=classifier)
        elif encoder is not None:
            raise CpaError(f"{path} has no encoder, so --encoder does nothing. Drop it.")
        return model

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        classifier_class = ALL_CLASSIFIERS[state["method"]]
        classifier = classifier_class(
            inventory=PatternInventory(state["patterns"], classifier_class.predicts_phrases),
            settings=classifier_class.settings_class(**state["settings"]),
            vectors=state["vectors"] and Vectors.from_state_dict(state["vectors"]),
            fitted_parameters=classifier_class.parameters_class.from_state_dict(state["state"]),
            feature_groups=state["blocks"],
        )
        fast_classifier = state["fast"] and replace(
            classifier,
            settings=classifier.fast_settings,
            fitted_parameters=classifier_class.parameters_class.from_state_dict(
                state["fast"]["state"]
            ),
            feature_groups=state["fast"]["blocks"],
        )
        return cls(
            classifier=classifier,
            fast_classifier=fast_classifier,
            tagger=Tagger.from_state_dict(state["tagger"]),
            entries=EntryData.from_state_dict(state),
            fingerprints=state["fingerprints"],
            credits=state["credits"],
        )

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Save the model to a file.

        Args:
            path: The output file.
            force: Overwrite a model at `path` even if it has verbs that this one lacks.
        """
        check_no_verbs_lost(Path(path), self.verbs, force)
        with deny_permissions(self.denied_bits):
            MODEL_FORMAT.save(Path(path), self.to_state_dict())
        if example_count := len(self.entries.examples):
            log.info(
                f"The model holds {format_count(example_count, 'line')} verbatim, as examples. "
                "--examples 0 leaves them out."
            )

    def to_state_dict(self) -> StateDict:
        classifier = self.classifier
        fast_classifier = self.fast_classifier
        return self.entries.to_state_dict() | {
            "method": classifier.name,
            "settings": asdict(classifier.settings),
            "blocks": list(classifier.feature_groups),
            "state": classifier.parameters.to_state_dict(),
            "fast": fast_classifier
            and {
                "blocks": list(fast_classifier.feature_groups),
                "state": fast_classifier.parameters.to_state_dict(),
            },
            "patterns": self.patterns,
            # Only the model's tagger is used, so the vectors are stored with an empty one.
            "vectors": classifier.vectors
            and classifier.vectors.to_state_dict() | {"tagger": Tagger().to_state_dict()},
            "tagger": self.tagger.to_state_dict(),
            "fingerprints": self.fingerprints,
            "credits": self.credits,
        }

    @property
    def denied_bits(self) -> int:
        """The permission bits that the model's input files deny, and that its outputs inherit."""
        origins = self.reading.origins if self.reading else []
        return reduce(
            or_, (origin.denied_bits for origin in origins), find_denied_bits([self.path])
        )

    @property
    def patterns(self) -> pl.DataFrame:
        """A row per pattern, with `verb`, `pattern`, `lines`, `notation` and `implicature`."""
        return self.classifier.inventory.table

    @property
    def verbs(self) -> list[str]:
        """The lemmas of the verbs that the model has patterns for."""
        return list(self.classifier.inventory.verb_lemmas)

    def __repr__(self) -> str:
        size = f"{len(self.verbs):,} verbs, {len(self.patterns):,} patterns"
        return f"<Model: {self.classifier.name}, {size}>"

    def predict(
        self,
        lines: ConcordanceInput,
        *,
        columns: Mapping[str, str | int] | None = None,
        verb: str | None = None,
        sheet: str | None = None,
        min_confidence: float = 0,
        explain: bool = False,
        fast: bool = False,
    ) -> pl.DataFrame:
        """Predict the pattern of each concordance line.

        Args:
            lines: A path, a polars DataFrame, or an iterable of these.
            columns: Maps a role to a column name or 1-based number, as in `{"node": 3}`.
            verb: Predict only this verb's lines. Also the verb of lines that name none.
            sheet: The worksheet to read from a workbook.
            min_confidence: Abstain (`predicted` is null) below this probability, from 0 to 1.
            explain: Add `runners_up`, `deciding_words` and `nearest_lines`.
            fast: Skip the encoder, if the model has one.

        Returns:
            The input rows in order, with `predicted`, `confidence` and `novelty`, and
                `why_abstained` if any row has no prediction.
        """
        if isinstance(lines, pl.DataFrame) and lines.is_empty():
            empty_dataset = self.classifier.inventory.find_verbs([], self.tagger)
            return append_output_columns(
                lines, self.predict_dataset(empty_dataset, min_confidence, explain, fast)
            )
        concordance = read_concordance(lines, columns=columns, verb=verb, sheet=sheet)
        dataset, _ = concordance.locate_nodes(
            self.tagger, self.classifier.inventory.searchable_verbs
        )
        prediction_table = self.predict_dataset(
            dataset, min_confidence, explain, fast
        ).with_columns(id=dataset.ids)
        return append_output_columns(
            concordance.table, align_to_input_rows(prediction_table, dataset)
        )

    def tag(
        self,
        text: str | Sequence[str],
        *,
        verb: str | None = None,
        min_confidence: float = 0,
        explain: bool = False,
        fast: bool = False,
    ) -> pl.DataFrame:
        """Find the model's verbs in raw text and predict the pattern of each occurrence.

        Args:
            text: One text, or a sequence of texts.
            verb: Tag only this verb.
            min_confidence: Abstain (`pattern` is null) below this probability, from 0 to 1.
            explain: Add `runners_up`, `deciding_words` and `nearest_lines`.
            fast: Skip the encoder, if the model has one.

        Returns:
            A row per occurrence, with `start`, `end`, `node`, `verb`, `pattern`, `confidence` and
                `novelty`. For a sequence, a first column, `text`, has the index of the text.
        """
        texts = [text] if isinstance(text, str) else [item or "" for item in text]
        if not all(isinstance(item, str) for item in texts):
            raise CpaError('Give each text as one string. Join its tokens with " ".join(tokens).')
        table, unknown_verb_counts = self._tag_texts(
            texts, TagOptions(verb, min_confidence, explain, fast)
        )
        unknown_verbs.log_unknown_verbs(unknown_verb_counts)
        return table.drop("text") if isinstance(text, str) else table

    def _tag_texts(
        self, texts: list[str] | pl.DataFrame, options: TagOptions
    ) -> batch_tagging.TaggingResult:
        verb, min_confidence, explain, fast = options
        inventory = self.classifier.inventory
        if isinstance(texts, pl.DataFrame):
            dataset = inventory.phrase_matcher.assign_phrases(
                LineDataset.from_table(texts, self.tagger)
            )
        else:
            dataset = inventory.find_verbs(texts, self.tagger)
        verb_ids = inventory.encode_verbs(dataset)
        unknown_verb_counts = Counter[str]()
        if verb:
            dataset = dataset[verb_ids == self.verbs.index(self._get_search_verb(verb))]
        else:
            if not isinstance(texts, pl.DataFrame):
                unknown_verb_counts = unknown_verbs.count_unknown_verbs(dataset[verb_ids < 0])
            dataset = dataset[verb_ids >= 0]
        prediction_table = self.predict_dataset(dataset, min_confidence, explain, fast)
        table = dataset.table.hstack(prediction_table.drop("why_abstained"))
        if verb and self._get_search_verb(verb) != self._resolve_verb(verb):
            phrase_patterns = self.patterns.filter(verb=self._resolve_verb(verb))["pattern"]
            table = table.filter(pl.col("predicted").is_in(phrase_patterns.implode()))
        if not isinstance(texts, pl.DataFrame):  # in a concordance, `pattern` is the user's label
            table = table.rename({"predicted": "pattern"})
        return batch_tagging.TaggingResult(table, unknown_verb_counts)

    def _get_search_verb(self, verb: str) -> str:
        """Return the lemma to search for: the head verb, if the classifier selects phrases."""
        lemma = self._resolve_verb(verb)
        return (
            lemma
            if lemma in self.classifier.inventory.searchable_verbs
            else lemma.partition(" ")[0]
        )

    def tag_files(
        self,
        paths: StrPath | Iterable[StrPath],
        output: StrPath,
        *,
        verb: str | None = None,
        cluster: executors.Cluster = None,
        min_confidence: float = 0,
        explain: bool = False,
        fast: bool = False,
        force: bool = False,
    ) -> None:
        """Tag text files or a prepared corpus in constant memory, resuming an interrupted run.

        Args:
            paths: Text files or directories, or one prepared corpus.
            output: The table to write. Its suffix selects the format.
            verb: Tag only this verb.
            cluster: A Dask cluster to run on. The model must have been loaded from a file that the
                workers can read.
            min_confidence: Abstain below this probability, from 0 to 1.
            explain: Add `runners_up`, `deciding_words` and `nearest_lines`.
            fast: Skip the encoder, if the model has one.
            force: Discard an interrupted run that had different input or options.
        """
        options = TagOptions(verb, float(min_confidence), explain, fast)
        settings = {
            f"--{name.replace('_', '-')}": value for name, value in options._asdict().items()
        }
        settings["model"] = compute_checksum(self.to_state_dict())
        batch_tagging.tag_to_file(
            self.create_tagging_job(cluster, options), paths, Path(output), settings, force
        )

    def create_tagging_job(
        self, cluster: executors.Cluster, options: TagOptions
    ) -> batch_tagging.TaggingJob:
        classifier = self.get_classifier(options.fast)
        uses_encoder = classifier.fast_settings is not None
        verbs = [self._get_search_verb(options.verb)] if options.verb else self.verbs
        if cluster is None:
            # spaCy and some classifiers already parallelize each batch.
            is_parallel = classifier.uses_all_cores or not self.tagger.student_parameters
            pool = executors.open_thread_pool(1 if is_parallel else limits.get_core_count())
            return batch_tagging.TaggingJob(
                partial(self._tag_texts, options=options), pool, uses_encoder, verbs
            )
        if self.path is None:
            raise CpaError(
                "Workers load the model from a file. Save it where they can see it, "
                "and load it from there."
            )
        stored_encoder = self.classifier.feature_extractor.encoder
        checkpoint = stored_encoder and stored_encoder.embedder.checkpoint
        encoder_directory = (
            checkpoint.name if checkpoint and Path(checkpoint.name).is_dir() else None
        )
        model_file = _ModelFile(
            self.path, get_file_signature(self.path), self.tagger.spacy_model, encoder_directory
        )
        tag_function = partial(_tag_on_worker, model_file, options)
        return batch_tagging.TaggingJob(
            tag_function, executors.open_cluster_pool(cluster), uses_encoder, verbs
        )

    def entry(self, verb: str, *, corpus: Corpus | StrPath | None = None) -> pl.DataFrame:
        """Build the dictionary entry of a verb.

        Args:
            verb: The verb, in any inflected form.
            corpus: A prepared corpus or its directory, in which to estimate pattern frequencies.

        Returns:
            A row per pattern, with `share`, `collocates`, `examples`, `exploitations` and the parts
                that are `drafted`. With `corpus`, also `corpus_share` and its 95% interval,
                `corpus_low` to `corpus_high`.
        """
        return self.build_entries(verb, corpus=corpus)

    def build_entries(
        self, verb: str | None = None, *, corpus: Corpus | StrPath | None = None
    ) -> pl.DataFrame:
        """Return the table of `entry` for `verb`, or for all verbs if `verb` is None."""
        verbs = (
            self.classifier.inventory.searchable_verbs
            if verb is None
            else [self._resolve_verb(verb)]
        )
        entries = self.entries.build_entry_table(self.patterns.filter(pl.col("verb").is_in(verbs)))
        if corpus is None:
            return entries
        corpus = Corpus.load_if_path(corpus)
        classifier = self.fast_classifier or self.classifier
        shares = corpus_shares.estimate_corpus_shares(
            verbs, corpus, classifier, self.tagger, self.entries.confusions
        )
        entries = entries.join(shares, on=["verb", "pattern"], how="left", maintain_order="left")
        return entries.with_columns(pl.max("sampled").over("verb"))

    def get_classifier(self, fast: bool) -> AnyClassifier:
        """Return the classifier, or its variant without the encoder if `fast` is true."""
        if not fast or self.classifier.fast_settings is None:
            return self.classifier
        if self.fast_classifier is None:
            raise CpaError("This model is from before --fast. Fit it again, or drop --fast.")
        return self.fast_classifier

    def _resolve_verb(self, verb: str) -> str:
        """Return the model's lemma for any form or spelling of `verb`, or raise `CpaError`."""
        verbs = self.verbs
        head, space, remainder = " ".join(verb.lower().split()).partition(" ")
        normalized = head + space + remainder
        if normalized in verbs:
            return normalized
        verbs_by_spelling = {
            inflections.normalize_spelling(known_verb): known_verb for known_verb in verbs
        }
        for lemma in inflections.get_verb_lemmas(head):
            if known_verb := verbs_by_spelling.get(
                inflections.normalize_spelling(lemma + space + remainder)
            ):
                return known_verb
        close_matches = get_close_matches(verb.lower(), verbs) or verbs[:5]
        raise CpaError(
            f"The model does not know the verb {verb!r}. Try: {', '.join(close_matches)}."
        )

    def predict_dataset(
        self, dataset: LineDataset, min_confidence: float, explain: bool, fast: bool
    ) -> pl.DataFrame:
        """Return `Predictions.to_table` for `dataset`, with explanation columns if `explain`."""
        predictions = Predictions.compute(self.get_classifier(fast), dataset)
        table = predictions.to_table(min_confidence)
        if not explain:
            return table
        examples = self.entries.examples.filter(
            pl.col("verb").is_in(dataset.table["verb"].implode())
        )
        example_dataset = LineDataset.from_table(examples, self.tagger)
        return table.hstack(explanation.explain_predictions(predictions, example_dataset))


def select_training_examples(
    fit_result: FitResult,
    dataset: LineDataset,
    examples_per_pattern: int,
    is_example_candidate: BoolArray | bool = True,
) -> LineDataset:
    """Return the best `examples_per_pattern` lines of each pattern, without duplicates."""
    unique_indices = Deduplication.from_dataset(dataset).unique_indices
    unique_indices = unique_indices[
        np.broadcast_to(is_example_candidate, len(dataset))[unique_indices]
    ]
    candidates = dataset[unique_indices]
    if fit_result.out_of_fold_scores is None:
        return select_examples(candidates, None, examples_per_pattern)
    label_indices = fit_result.classifier.inventory.encode_labels(candidates, candidates.patterns)
    return select_examples(
        candidates,
        fit_result.out_of_fold_scores[unique_indices, label_indices],
        examples_per_pattern,
    )


class _ModelFile(NamedTuple):
    """The arguments that a cluster worker needs to load the caller's model."""

    path: Path
    signature: object
    """Part of the cache key, so that a long-lived worker reloads a replaced file."""
    spacy_model: str
    encoder: str | None


def _tag_on_worker(
    model_file: _ModelFile, options: TagOptions, texts: list[str] | pl.DataFrame
) -> batch_tagging.TaggingResult:
    return _load_on_worker(model_file)._tag_texts(texts, options)


@lru_cache(maxsize=1)
def _load_on_worker(model_file: _ModelFile) -> Model:
    return Model.load(
        model_file.path, spacy_model=model_file.spacy_model, encoder=model_file.encoder
    )
