"""The majority-class baseline: always predicts a verb's most frequent pattern."""

from cpa.classifiers.base import NoParameters, NoSettings, TrainableClassifier, TrainingSet
from cpa.data.dataset import LineDataset
from cpa.utils.arrays import Float32Array


class MostFrequentClassifier(TrainableClassifier[NoSettings, NoParameters]):
    name = "frequent"

    def fit(self, training_set: TrainingSet) -> None:
        """Fit nothing: the inventory lists the most frequent pattern first, and it wins ties."""
        self.fitted_parameters = NoParameters()

    def compute_scores(self, dataset: LineDataset) -> Float32Array:
        return self.inventory.allocate_scores(self.inventory.encode_verbs(dataset))
