"""An embedding model of a few words."""

import numpy as np
import onnx
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from support.helpers import OPERATOR

FACTS = ("My kayak is orange", "I play the cello", "The hallway is green")


def make_model(folder, *senses, shared=0):
    """Words of one sense share a direction. Any other word points only faintly, in a direction of its own."""
    words = [("[UNK]", None), *((word, sense) for sense, group in enumerate(senses) for word in group.split())]
    words = list(dict(words).items())
    table = np.zeros((len(words), len(senses) + 1), np.float32)
    for row, (_, sense) in enumerate(words):
        table[row, -1 if sense is None else sense] = 0.01 if sense is None else 1
    table[1:, -1] = shared  # what all known words have in common
    make, kinds = onnx.helper, onnx.TensorProto
    graph = make.make_graph(
        [make.make_node("Gather", ["table", "input_ids"], ["states"])],
        "words",
        [make.make_tensor_value_info("input_ids", kinds.INT64, ["texts", "tokens"])],
        [make.make_tensor_value_info("states", kinds.FLOAT, ["texts", "tokens", table.shape[1]])],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    folder.mkdir()
    onnx.save(make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)]), folder / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({word: row for row, (word, _) in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)


def recalled(memory, question, origin=OPERATOR):
    return [hit.record.text for hit in memory.recall(origin, question, recent=[]).matches]
