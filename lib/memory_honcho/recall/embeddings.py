"""An ONNX sentence model: fetching it, turning texts into vectors, and telling its scale."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

# Both report on their use unless told not to, and read these as they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import huggingface_hub.constants
import numpy as np
import onnxruntime
import tokenizers
from huggingface_hub.utils.tqdm import disable_progress_bars, enable_progress_bars
from numpy.typing import NDArray

from ..base.text import digest
from ..errors import InputError
from ..language.lexicon import Language, languages
from ..language.spelling import comparable
from .meaning import DEFAULT_MODEL

T = TypeVar("T")

MAX_TOKENS = 256
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_SMALL_WEIGHTS = "onnx/model_quantized.onnx"  # a quarter of the size; measured for the default model alone
VOCABULARY_SAMPLE = 500

# These tell a model's scale. One puts unrelated texts at 0.05 and another at 0.7, so no threshold suits both.
# Model-written. Each request bears on its own statement, and on none of the others.
PAIRS = (
    ("What should I cook on Sunday?", "We had a lentil stew for dinner and everyone loved it."),
    ("Why is my laptop so slow?", "The computer has only four gigabytes of memory."),
    ("Find me a flight to Lisbon.", "I get nervous on planes and always take an aisle seat."),
    ("How often should I water the ferns?", "My houseplants stand by a north window."),
    ("Can I afford a new sofa this month?", "Our budget for furniture is 800 euros."),
    ("Help me train for a half marathon.", "I go running three mornings a week."),
    ("Write a note to my daughter's teacher.", "Our youngest started primary school in September."),
    ("Which record should I put on?", "I mostly listen to jazz and old soul music."),
    ("The query times out, how do I speed it up?", "The database has no index on the orders table."),
    ("Is it safe to take ibuprofen?", "The doctor put me on blood thinners last year."),
    ("When is the van due for a service?", "The mechanic changed the oil and the brake pads in May."),
    ("Draft a request for a pay rise.", "My manager promoted me to team lead, at the same salary."),
    ("Recommend a novel for the beach.", "Detective stories are the only books that I finish."),
    ("What do I wear to the wedding?", "I own one navy suit and a pair of brown shoes."),
    ("How do I stop the puppy chewing things?", "Our dog is a four-month-old spaniel."),
    ("The bedroom is freezing at night.", "Two of the radiators upstairs never get warm."),
    ("Quiz me on irregular verbs.", "I am learning Spanish, and the grammar is hard."),
    ("Which lens is best for portraits?", "I bought a second-hand camera to take up photography."),
    ("Can the landlord keep the deposit?", "The lease on my flat ends in June."),
    ("Suggest an opening for tonight's match.", "I play chess at a club and usually lose with black."),
)
# Where a typical pair is put. Unrelated texts are put at 0.
RELATED = 0.4


def _repository(model: str) -> str:
    """A bare name is one of sentence-transformers' models, as in that library."""
    return model if "/" in model else f"sentence-transformers/{model}"


def _files_of(model: str) -> list[tuple[str, ...]]:
    """Its weights and its tokenizer, each under the names that it may have."""
    weights = (_SMALL_WEIGHTS, *_WEIGHTS) if model == DEFAULT_MODEL else _WEIGHTS
    return [weights, ("tokenizer.json",)]


def _on_disk(model: str, names: Sequence[str]) -> Path | None:
    """The first of these files that the model's folder has, or else the Hugging Face cache. It makes no request."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise InputError(f"embedding_model {model} has no {names[-1]}.")
    for name in names:
        with suppress(OSError, ValueError):
            path = huggingface_hub.try_to_load_from_cache(_repository(model), name)
            if isinstance(path, str):
                return Path(path)
    return None


def _from_hub(model: str, names: Sequence[str], request: Callable[[str, str], T]) -> T:
    """The answer for the first of these files that the model's repository has."""
    for name in names:
        with suppress(Exception):  # Each release of the client raises the errors of another HTTP library.
            return request(_repository(model), name)
    raise InputError(f"embedding_model {model} is neither a folder nor an ONNX model that could be downloaded.")


def download_size(model: str) -> int:
    """The bytes that `download` would fetch, which is 0 once the model is here. Asks the Hub about any other."""

    def size(repository: str, name: str) -> int:
        return huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(repository, name)).size or 0

    return sum(_from_hub(model, names, size) for names in _files_of(model) if not _on_disk(model, names))


def download(model: str, *, progress: bool = True) -> list[Path]:
    """The model's weights and tokenizer. What is not here yet is fetched, with a progress bar on stderr."""
    if progress:
        enable_progress_bars()
    else:
        disable_progress_bars()
    return [
        _on_disk(model, names) or Path(_from_hub(model, names, huggingface_hub.hf_hub_download))
        for names in _files_of(model)
    ]


def _languages_of(tokens: Collection[str]) -> frozenset[Language]:
    """Those that a model was made for: it has tokens for their frequent words, at least half as many as for English.

    It spells out the words of any other, and finds all texts in that language alike.
    """
    vocabulary = {comparable(token.lstrip("▁Ġ")) for token in tokens}  # These two mark a word's start.
    known = {one: len(vocabulary.intersection(one.most_frequent(VOCABULARY_SAMPLE))) for one in languages().values()}
    return frozenset(one for one in known if known[one] >= known[languages()["en"]] / 2)


class Embedder:
    def __init__(self, model: str) -> None:
        # The host may have imported either before us.
        onnxruntime.disable_telemetry_events()
        huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
        weights, tokenizer = download(model, progress=False)  # A bar would be drawn over the host's chat.
        self.id = digest(model, str(weights.stat().st_size))
        self._tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer))
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.enable_padding()
        self.languages = _languages_of(self._tokenizer.get_vocab())
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The host needs the cores.
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self.embed(["A model of another kind fails here, and not in a turn."])

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors: the mean of each text's tokens."""
        encoded = self._tokenizer.encode_batch(list(texts))
        mask = np.array([text.attention_mask for text in encoded], dtype=np.int64)
        ids = np.array([text.ids for text in encoded], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {arg.name: inputs[arg.name] for arg in self._session.get_inputs()})[0]
        sums = (states * mask[:, :, None]).sum(axis=1) if states.ndim == 3 else states
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), dtype=np.float32)


def centred(vectors: NDArray[np.float32], centre: NDArray[np.float32]) -> NDArray[np.float32]:
    moved = vectors - centre
    return np.asarray(moved / np.linalg.norm(moved, axis=1, keepdims=True), dtype=np.float32)


class Calibration(NamedTuple):
    """Puts any model's similarities on one scale, going by what it makes of `PAIRS`."""

    centre: NDArray[np.float32]  # what all texts have in common
    unrelated: float
    factor: float

    @classmethod
    def of(cls, embedder: Embedder) -> "Calibration":
        requests, statements = (embedder.embed(texts) for texts in zip(*PAIRS, strict=True))
        own = np.eye(len(requests), dtype=bool)
        raw = requests @ statements.T
        if raw[own].mean() - raw[~own].mean() <= raw[~own].std() + 1e-4:
            # It does not tell the pairs apart, so it knows too little English to be measured by them.
            return cls(np.zeros_like(requests[0]), 0, 1)
        centre = np.concatenate([requests, statements]).mean(axis=0)
        table = centred(requests, centre) @ centred(statements, centre).T
        unrelated = float(table[~own].mean())
        return cls(centre, unrelated, RELATED / (float(table[own].mean()) - unrelated))
