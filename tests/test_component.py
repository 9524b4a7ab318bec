import shutil
import subprocess
import sys

import cpa
import spacy
from spacy.tokens import DocBin
from support import raises_cpa_error

TEXT = "She fired two shots, so the bank fired her."


def get_token_patterns(doc):
    return [(token.i, token._.cpa_pattern) for token in doc if token._.cpa_pattern]


def test_component_round_trips_through_to_disk_and_docbin(model):
    nlp = spacy.blank("en")
    nlp.add_pipe("cpa", config={"model": shutil.copy(model.path, "moved")})
    nlp.to_disk("pipeline")
    shutil.move("moved", "gone")
    doc = spacy.load("pipeline")(TEXT)
    (restored_doc,) = (
        DocBin().from_bytes(DocBin(store_user_data=True, docs=[doc]).to_bytes()).get_docs(nlp.vocab)
    )
    assert get_token_patterns(restored_doc) == [(1, "1"), (8, "2")]
    assert restored_doc[1]._.cpa_confidence == model.tag(TEXT)["confidence"][0]


def test_component_loads_by_entry_point_and_supports_multiprocessing(model):
    script = f"""
import multiprocessing, spacy, sys
multiprocessing.set_start_method(sys.argv[1])
nlp = spacy.blank("en")
nlp.add_pipe("cpa", config={{"model": "{model.path}"}})
print(*[doc[8]._.cpa_pattern for doc in nlp.pipe(["{TEXT}"] * 4, n_process=2, batch_size=1)])
"""
    for start_method in ("fork", "spawn"):
        assert (
            subprocess.check_output(
                [sys.executable, "-c", script, start_method], text=True, timeout=90
            ).split()
            == ["2"] * 4
        )


def test_component_rejects_min_confidence_for_method_without_probabilities(lines):
    cpa.Model.fit(lines, method="svm").save("model.cpa")
    nlp = spacy.blank("en")
    nlp.add_pipe("cpa", config={"model": "model.cpa", "min_confidence": 0.9})
    with raises_cpa_error("min-confidence"):
        nlp(TEXT)
