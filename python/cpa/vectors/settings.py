"""The hyperparameters of skip-gram training, and the record of a finished run."""

from dataclasses import dataclass
from typing import Self

from cpa._core import CpaError
from cpa.errors import check_choice, check_range
from cpa.storage.container import StateDict
from cpa.utils import limits


@dataclass(frozen=True)
class Settings:
    arch: str
    dim: int
    window: int
    negative: int
    rate: float
    epochs: int | None
    sample: float
    max_vocab: int
    seed: int

    def __post_init__(self) -> None:
        check_choice("arch", self.arch, ("sg-bf", "sg"))
        check_range("dim", self.dim, 1, 10_000)
        check_range("window", self.window, 1, 200)
        check_range("negative", self.negative, 1, 200)
        check_range("rate", self.rate, 1e-9, 1e9)
        check_range("epochs", 1 if self.epochs is None else self.epochs, 1, 100_000)
        check_range("sample", self.sample, 0, 1)
        check_range("max-vocab", self.max_vocab, 2, 1_000_000_000)
        check_range("seed", self.seed, 0, 2**63)
        if self.arch == "sg-bf" and self.dim % 2:
            raise CpaError(f"sg-bf has two equal halves, so --dim must be even, not {self.dim}.")

    def estimate_matrix_bytes(self, max_word_count: int) -> int:
        """Return the size of one of the trainer's two matrices, at 16 bits per weight."""
        return 2 * min(self.max_vocab, max_word_count) * (self.dim + 64)

    def check_memory(self, max_word_count: int) -> None:
        # Peak usage is at the end: one 16-bit matrix and its float32 copy.
        required_bytes, free_bytes = (
            3 * self.estimate_matrix_bytes(max_word_count),
            limits.get_free_memory(),
        )
        if required_bytes > free_bytes:
            raise CpaError(
                f"Training needs about {required_bytes / 1e9:,.1f} GB of memory, and "
                f"{free_bytes / 1e9:,.1f} GB "
                "is free. Lower --max-vocab or --dim."
            )


@dataclass(frozen=True)
class TrainingSummary:
    settings: Settings
    word_count: int
    loss: float
    """The mean loss per pair in the last time slice of training."""

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        settings = Settings(
            arch=state["arch"],
            dim=state["dim"],
            window=state["window"],
            negative=state["negative"],
            rate=state["rate"],
            epochs=state["epochs"],
            sample=state["sample"],
            max_vocab=state["max_vocab"],
            seed=state["seed"],
        )
        return cls(settings, state["words"], state["loss"])

    def to_state_dict(self) -> StateDict:
        settings = self.settings
        return {
            "arch": settings.arch,
            "dim": settings.dim,
            "window": settings.window,
            "negative": settings.negative,
            "rate": settings.rate,
            "epochs": settings.epochs,
            "sample": settings.sample,
            "max_vocab": settings.max_vocab,
            "seed": settings.seed,
            "words": self.word_count,
            "loss": self.loss,
        }
