"""Runs on a stand-in for a CUDA card, and prints what it saw. The stand-in is no GPU."""

import gc
import json
import os
import signal
import sys

import stand_in

# isort: split
import torch

import metaqa
from metaqa.errors import StoppedError
from metaqa.modeling.model import SpanModel
from metaqa.runs import plots
from tests import toy
from tests.tables import pile

MODEL, T4, H100 = sys.argv[1], (7, 5), (9, 0)
ROWS, VAL = toy.examples(count=6), toy.examples(count=4, seed=1)
plots.plot_run = lambda *_: None
seen = {}


def card_bytes():
    gc.collect()
    held = [x.e.untyped_storage() for x in gc.get_objects() if type(x) is stand_in.C]
    return sum({storage.data_ptr(): storage.nbytes() for storage in held}.values())


class Watch(metaqa.Callback):
    def on_train_begin(self, loop):
        self.moved, self.last = [], loop.model.weights()

    def on_step(self, loop):
        now = loop.model.weights()
        self.moved.append(not toy.same(now, self.last))
        self.last = now

    def on_train_end(self, loop):
        self.copies = card_bytes() / sum(w.nbytes for w in self.last.values())


class Stop(metaqa.Callback):
    def on_step(self, loop):
        os.kill(os.getpid(), signal.SIGTERM)


with stand_in.Mode():
    sizes, forward = [], SpanModel.forward
    SpanModel.forward = lambda self, b, *more: sizes.append(len(b)) or forward(self, b, *more)
    small = {"model": MODEL, "steps": 2, "batch_size": 2}
    taught = {"teacher": MODEL, "adapt_teacher": False, "micro_batch_size": 1}
    tuned = metaqa.finetune(ROWS, val=VAL, callbacks=[watch := Watch()], **taught, **small)
    seen["device"], seen["most windows"] = tuned.results["device"], max(sizes)
    seen["copies"] = watch.copies
    SpanModel.forward = forward

    prior = metaqa.meta_train(ROWS, model=MODEL, algorithm="head", episodes=1, tasks_by="domain")
    seen["head"] = next(prior.adapt(ROWS[:1]).answer_all(ROWS[:1])).by_head

    batches, read = [], SpanModel.read
    SpanModel.read = lambda self, b, *more: batches.append(len(b)) or read(self, b, *more)
    table = metaqa.extract(pile.texts(range(16)), pile.FIELDS, model=MODEL, keep=False)
    seen["table"] = [len(table.rows), batches]
    SpanModel.read = read

    stand_in.CAP[0] = T4
    tuned = metaqa.finetune(ROWS, callbacks=[watch], span_weight=100, **small)
    seen["T4"] = {"finetune": tuned.results["precision"], "moved": watch.moved}
    episode = {"model": MODEL, "episodes": 1, "tasks_per_episode": 1, "inner_steps": 1}
    for name, own in (("fomaml", {"algorithm": "fomaml"}), ("shots", {"episode_shots": 2})):
        trained = metaqa.meta_train(ROWS, batch_size=2, **episode, **own)
        seen["T4"][name] = trained.results["precision"]

    try:
        metaqa.finetune(ROWS, out="run", callbacks=[Stop()], **small)
    except StoppedError:
        stand_in.CAP[0] = H100
        dtypes, autocast = set(), torch.autocast
        torch.autocast = lambda *given: dtypes.add(str(given[1])) or autocast(*given)
        resumed = metaqa.finetune(ROWS, out="run", resume=True, **small)
        seen["resumed"] = [resumed.results["precision"], sorted(dtypes - {"None"})]
print(json.dumps(seen))
