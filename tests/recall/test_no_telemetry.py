"""With `embedding_model`, the libraries that run and fetch the model report to nobody."""

import subprocess
import sys

from support.tiny_model import make_model

LOAD = """
import sys
from memory_honcho.recall.embeddings import Embedder
from huggingface_hub.utils import build_hf_headers

Embedder(sys.argv[1])
print(build_hf_headers()["user-agent"])
"""


def test_a_model_leaves_no_device_id_and_does_not_name_the_agent(tmp_path):
    model, home = make_model(tmp_path / "model", "kayak boat"), tmp_path / "empty"
    home.mkdir()
    # Without this process's variables: onnxruntime is quiet by itself where it sees those of CI.
    variables = {"HOME": str(home), "HF_HUB_OFFLINE": "1", "AI_AGENT": "kiln", "CLAUDECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", LOAD, model], env=variables, capture_output=True, text=True, check=True
    )
    assert list(home.rglob("*")) == []
    assert "agent/" not in done.stdout
