"""The registry of classifiers. Those that users can fit subclass `TrainableClassifier`."""

from cpa.classifiers.base import AnyClassifier, AnyTrainableClassifier
from cpa.classifiers.blend import BlendClassifier
from cpa.classifiers.bootstrap import BootstrapClassifier
from cpa.classifiers.frequent import MostFrequentClassifier
from cpa.classifiers.prototype import PrototypeClassifier
from cpa.classifiers.random import RandomVectorClassifier
from cpa.classifiers.senses import WordNetSenseClassifier
from cpa.classifiers.svm import SvmClassifier
from cpa.errors import check_choice

_TRAINABLE_CLASSES: list[type[AnyTrainableClassifier]] = [
    MostFrequentClassifier,
    RandomVectorClassifier,
    PrototypeClassifier,
    SvmClassifier,
    BootstrapClassifier,
    BlendClassifier,
]
TRAINABLE_CLASSIFIERS = {classifier.name: classifier for classifier in _TRAINABLE_CLASSES}
ALL_CLASSIFIERS: dict[str, type[AnyClassifier]] = {
    **TRAINABLE_CLASSIFIERS,
    WordNetSenseClassifier.name: WordNetSenseClassifier,
}
"""Every classifier class that a saved model may contain, by name."""
DEFAULT_METHOD = BlendClassifier.name


def get_classifier_class(name: str) -> type[AnyTrainableClassifier]:
    check_choice("method", name, TRAINABLE_CLASSIFIERS)
    return TRAINABLE_CLASSIFIERS[name]
