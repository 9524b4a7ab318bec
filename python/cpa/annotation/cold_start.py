"""Ranks the lines of a concordance that has no labels, in the order in which to label them."""

import polars as pl

from cpa.annotation import active_learning
from cpa.data.dataset import LineDataset
from cpa.features.encoder.node_encoder import Encoder
from cpa.features.extractor import FeatureExtractor
from cpa.io.concordance import Concordance
from cpa.io.import_report import ImportReport
from cpa.model.model import Model
from cpa.model.output_columns import align_to_input_rows, append_output_columns
from cpa.model.training_config import TrainingConfig


def rank_by_features(
    concordance: Concordance, config: TrainingConfig, encoder: str | None
) -> tuple[pl.DataFrame, ImportReport]:
    """Return the input rows with `label_next`, and the import report."""
    concordance.check_no_unassigned_label_column()
    dataset, import_report = concordance.locate_nodes(config.tagger)
    dataset = dataset.sort_by_content()
    fitted_encoder = Encoder.fit(encoder, dataset) if encoder and len(dataset) else None
    extractor = FeatureExtractor.from_resources(config.vectors, fitted_encoder)
    empty_predictions = pl.DataFrame({"id": dataset.ids}).with_columns(
        why_abstained=pl.lit(None, pl.String)
    )
    return _build_output_table(concordance, dataset, extractor, empty_predictions), import_report


def predict_and_rank(
    concordance: Concordance, model: Model, min_confidence: float, explain: bool, fast: bool
) -> tuple[pl.DataFrame, ImportReport]:
    """Return the input rows with `model`'s predictions and `label_next`, and the import report."""
    dataset, import_report = concordance.locate_nodes(
        model.tagger, model.classifier.inventory.searchable_verbs
    )
    dataset = dataset.sort_by_content()
    prediction_table = model.predict_dataset(dataset, min_confidence, explain, fast).with_columns(
        id=dataset.ids
    )
    return _build_output_table(
        concordance, dataset, model.get_classifier(fast).feature_extractor, prediction_table
    ), import_report


def _build_output_table(
    concordance: Concordance,
    dataset: LineDataset,
    extractor: FeatureExtractor,
    prediction_table: pl.DataFrame,
) -> pl.DataFrame:
    label_next = pl.Series("label_next", active_learning.rank_without_labels(dataset, extractor))
    column_index = (
        prediction_table.columns.index("novelty") if "novelty" in prediction_table.columns else 0
    )
    return append_output_columns(
        concordance.table,
        align_to_input_rows(prediction_table.insert_column(column_index, label_next), dataset),
    )
