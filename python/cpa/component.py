"""`nlp.add_pipe("cpa")`: sets `token._.cpa_pattern` and `token._.cpa_confidence` on verbs.

spaCy imports this module at every startup, so cpa's modules are imported lazily.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.tokens import Doc, Token
from spacy.util import minibatch

if TYPE_CHECKING:
    from cpa.model.model import Model

for _name in ("cpa_pattern", "cpa_confidence"):
    if not Token.has_extension(_name):
        Token.set_extension(_name, default=None)


class PatternTagger:
    """The spaCy component. `pipe` avoids polars, which deadlocks in spaCy's forked workers."""

    def __init__(self, model_path: str, min_confidence: float, fast: bool) -> None:
        from cpa._core import CpaError

        self.model_path = model_path
        self.min_confidence = min_confidence
        self.fast = fast
        self._model: Model | None = None
        # `spacy.load` constructs the component before `from_disk` gives it the model's path.
        with suppress(CpaError):
            self._load_model()

    def _load_model(self) -> Model:
        from cpa.model.model import Model

        if self._model is None:
            self._model, self._loading_pid = Model.load(self.model_path), os.getpid()
            self._patterns = self._model.patterns["pattern"].to_list()
        return self._model

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        from cpa._core import CpaError
        from cpa.model.predictions import Predictions, check_min_confidence

        model = self._load_model()
        classifier = model.get_classifier(self.fast)
        check_min_confidence(self.min_confidence, type(classifier))
        if not classifier.is_fork_safe and os.getpid() != self._loading_pid:
            raise CpaError(f"A {classifier.name} model already uses all cores. Give n_process=1.")
        for batch in minibatch(docs, batch_size):  # type: ignore[no-untyped-call]
            dataset = classifier.inventory.find_verbs([doc.text for doc in batch], model.tagger)
            predictions = Predictions.compute(classifier, dataset)
            label_offsets = classifier.inventory.label_offsets[predictions.verb_ids]
            for (doc_index, start, end), label_offset, label_index, confidence in zip(
                dataset.text.node_spans.tolist(),
                label_offsets.tolist(),
                predictions.label_indices.tolist(),
                predictions.confidence.tolist(),
                strict=True,
            ):
                span = batch[doc_index].char_span(start, end, alignment_mode="expand")
                if span and label_index >= 0 and not confidence < self.min_confidence:
                    span[0]._.cpa_pattern = self._patterns[label_offset + label_index]
                    span[0]._.cpa_confidence = confidence if confidence >= 0 else None
            yield from batch

    def to_disk(self, path: Path, exclude: Iterable[str] = ()) -> None:
        self._load_model().save(Path(path, "model.cpa"), force=True)

    def from_disk(self, path: Path, exclude: Iterable[str] = ()) -> Self:
        self.model_path, self._model = str(Path(path, "model.cpa").resolve()), None
        self._load_model()
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model_path, self.min_confidence, self.fast)


@Language.factory(
    "cpa",
    default_config={"model": "starter", "min_confidence": 0.0, "fast": False},
    assigns=["token._.cpa_pattern", "token._.cpa_confidence"],
)
def make_component(
    nlp: Language, name: str, model: str, min_confidence: float, fast: bool
) -> PatternTagger:
    """Create the `cpa` pipeline component.

    Args:
        nlp: The pipeline. Unused, because the model has its own tagger.
        name: The component's name in the pipeline. Unused.
        model: The path of a saved model, or `starter`.
        min_confidence: Leave a token untagged below this probability, from 0 to 1.
        fast: Skip the encoder, if the model has one.

    Returns:
        The component.
    """
    return PatternTagger(model, min_confidence, fast)
