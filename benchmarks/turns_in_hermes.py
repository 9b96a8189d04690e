"""What memory adds to a later turn of the real Hermes, interleaved with a bare one and its own Honcho provider.

Needs HERMES_PYTHON and HONCHO_TEST_URL. A turn is timed inside Hermes, from the message to the reply.
"""

import io
import json
import os
import uuid
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from statistics import median

from memory_honcho.cli import main as memory_honcho
from real_hosts import WARM_UP
from rotation import added, rotate, run
from slow_link import SlowLink
from support.other_hosts import HERMES_PYTHON, hermes_config, real_hermes
from support.stand_in_model import StandInModel


def prepare(home: Path, kind: str, model: StandInModel, link: SlowLink | None) -> None:
    home.mkdir()
    workspace = f"benchmark-{uuid.uuid4().hex}"
    (home / "config.yaml").write_text(hermes_config(model) + "memory:\n  provider: honcho\n" * (kind == "its own"))
    if link and kind == "its own":
        own = {"enabled": True, "baseUrl": link.url, "workspace": workspace, "peerName": "owner"}
        (home / "honcho.json").write_text(json.dumps(own))
    elif link:
        os.environ["HERMES_HOME"] = str(home)
        options = {"base_url": link.url, "workspace": workspace, "mirror": kind == "mirror"}
        install = ["install", "--host=hermes", f"--program={HERMES_PYTHON}", "--yes"]
        with redirect_stdout(io.StringIO()):
            if memory_honcho([*install, *(f"--option={name}={value}" for name, value in options.items())]):
                raise SystemExit(1)


def compare(folder: Path, url: str, turns: int) -> None:
    links = {kind: SlowLink(url) for kind in ("its own", "ours with Honcho", "mirror")}
    with ExitStack() as stack:
        model, hosts = stack.enter_context(StandInModel()), {}
        for number, kind in enumerate(["bare", *links]):
            prepare(folder / str(number), kind, model, links.get(kind))
            hosts[kind] = stack.enter_context(real_hermes(folder / str(number), model))
        times = rotate(hosts, links, turns, lambda kind, text: hosts[kind].ask(chat="one", say=text, timed=True))
        print(f"Bare Hermes: {median(times['bare'][WARM_UP:]):.0f} ms a turn")
        for kind, link in links.items():
            print(f"{kind}: {added(times, kind):+.0f} ms, {len(link.paths) / turns:.1f} requests in all")


if __name__ == "__main__":
    run(compare, __doc__)
