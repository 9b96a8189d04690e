"""Search by meaning: with a model of a few words made here, and with MiniLM where it has been downloaded."""

import re
import sys
import threading
from types import SimpleNamespace

import huggingface_hub
import pytest

from memory_honcho.recall.embeddings import PAIRS, Embedder, download, download_size
from memory_honcho.recall.meaning import DEFAULT_MODEL
from support.helpers import OPERATOR, direct, eventually, tell
from support.tiny_model import FACTS, make_model, recalled

needs_minilm = pytest.mark.skipif(
    not huggingface_hub.try_to_load_from_cache(DEFAULT_MODEL, "tokenizer.json"),
    reason=f"{DEFAULT_MODEL} is not downloaded",
)


@pytest.fixture
def model(tmp_path, configure):
    configure(embedding_model=make_model(tmp_path / "model", "kayak boat", "cello instrument", "passport"))


def test_a_fact_is_found_with_no_word_in_common_and_only_by_its_audience(memory, model, cli):
    tell(memory, *FACTS)
    tell(memory, "Their kayak is blue", origin=direct("17"))
    assert eventually(lambda: recalled(memory, "Which boat do I own?", direct("17"))) == ["Their kayak is blue"]
    assert recalled(memory, "Which boat do I own?") == [FACTS[0]]
    assert recalled(memory, "When does my passport expire?") == []
    assert [item["text"] for item in memory.run_tool(OPERATOR, "honcho_search", {"query": "instrument"})["items"]] == [
        FACTS[1]
    ]
    cli("forget", "--text", "orange", "--yes")
    assert recalled(memory, "Which boat do I own?") == []


def test_a_turn_does_not_wait_for_the_model_but_a_command_does(memory, model, monkeypatch, cli):
    loaded, load = threading.Event(), Embedder.__init__
    monkeypatch.setattr(Embedder, "__init__", lambda *arguments: loaded.wait(60) and load(*arguments))
    tell(memory, *FACTS)
    assert (recalled(memory, "my kayak?"), recalled(memory, "my boat?")) == ([FACTS[0]], [])
    loaded.set()
    assert FACTS[0] in cli("recall", "my boat?").out


def test_a_changed_model_indexes_again(memory, model, configure, tmp_path):
    tell(memory, *FACTS)
    memory.admin.warm_up()
    configure(embedding_model=make_model(tmp_path / "other", "hallway boat"))
    memory.admin.warm_up()
    assert recalled(memory, "my boat?") == [FACTS[2]]


@pytest.mark.parametrize("fault", ["missing", "empty", "damaged", "no extra"])
def test_a_model_that_cannot_be_used_falls_back_to_words_and_says_so(
    memory, model, configure, tmp_path, monkeypatch, cli, fault
):
    if fault == "no extra":
        monkeypatch.setitem(sys.modules, "memory_honcho.recall.embeddings", None)
    elif fault == "damaged":
        (tmp_path / "model" / "model.onnx").write_text("not a model")
    else:
        configure(embedding_model=str(tmp_path if fault == "empty" else tmp_path / "nowhere"))
    tell(memory, *FACTS)
    [notice] = eventually(lambda: memory.notices(OPERATOR))
    assert "recall is by words alone" in notice
    assert recalled(memory, "my kayak?") == [FACTS[0]]
    assert cli("doctor").code == 1


def test_a_bare_name_is_sought_under_sentence_transformers_and_its_size_is_told_first(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda url: SimpleNamespace(size=100))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda repository, name: f"{repository}/{name}")
    assert download_size("some-model") == 200
    assert download("some-model")[0].as_posix() == "sentence-transformers/some-model/onnx/model.onnx"
    assert download(DEFAULT_MODEL)[0].name == "model_quantized.onnx"
    assert download_size(make_model(tmp_path / "here", "boat")) == 0


@needs_minilm
def test_an_english_model_leaves_other_languages_to_their_words(memory, configure):
    tell(memory, "Os meus cavalos estão no celeiro.", "A minha irmã mora em Olinda.", "Não como camarão.")
    questions = ("Onde estão os meus cavalos?", "Onde estão os meus óculos?")
    by_words = [memory.recall(OPERATOR, question).matches for question in questions]
    configure(embedding_model=DEFAULT_MODEL)
    memory.admin.warm_up()
    with_model = [memory.recall(OPERATOR, question).matches for question in questions]
    assert by_words[0]
    assert [[one.reasons for one in each] for each in with_model] == [
        [one.reasons for one in each] for each in by_words
    ]


@needs_minilm
def test_minilm_connects_a_thai_place_with_peanuts(memory, configure):
    tell(memory, "I'm allergic to peanuts", *FACTS, "The build fails on Mondays", "My sister teaches maths")
    assert recalled(memory, "What should I not order at the Thai place?") == []
    configure(embedding_model=DEFAULT_MODEL)
    memory.admin.warm_up()
    assert "I'm allergic to peanuts" in recalled(memory, "What should I not order at the Thai place?")
    assert recalled(memory, "What is the capital of Mongolia?") == recalled(memory, "thanks!") == []


def test_an_import_waits_for_the_indexing(memory, model, cli, tmp_path):
    (tmp_path / "chat.jsonl").write_text('{"role": "user", "text": "My kayak is orange"}')
    assert cli("import", tmp_path / "chat.jsonl").code == 0
    assert memory._wiring.archive.vectors.missing(Embedder(str(tmp_path / "model")).id, 0, 10) == []


def test_a_model_that_puts_all_texts_close_together_is_calibrated(memory, configure, tmp_path):
    senses = [" ".join(set(re.findall("[a-z]{5,}", " ".join(pair).lower()))) for pair in PAIRS]
    configure(embedding_model=make_model(tmp_path / "narrow", "kayak boat", "passport", *senses, shared=2))
    tell(memory, FACTS[0])
    memory.admin.warm_up()
    kayak, passport = Embedder(str(tmp_path / "narrow")).embed([FACTS[0], "When does my passport expire?"])
    assert kayak @ passport > 0.7
    assert recalled(memory, "Do I own a boat?") == [FACTS[0]]
    assert recalled(memory, "When does my passport expire?") == []


def test_a_preference_said_in_passing_is_found_by_its_own_sentence(memory, model):
    said = f"{'The cello is an instrument. ' * 6}I prefer a kayak."
    tell(memory, said)
    memory.admin.warm_up()
    assert recalled(memory, "Which boat should I hire?") == [said]


def test_the_first_turn_after_a_restore_does_not_use_the_vectors_from_before(memory, model, machine, cli, tmp_path):
    other = machine()
    other.say("My passport is new")
    other.admin.backup(tmp_path / "backup")
    tell(memory, "My kayak is orange")
    memory.admin.warm_up()
    assert recalled(memory, "Which boat do I own?") == ["My kayak is orange"]
    memory.admin.warm_up()
    assert cli("restore", tmp_path / "backup", "--yes").code == 0
    assert recalled(memory, "Which boat do I own?") == []
