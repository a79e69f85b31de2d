"""Make model-written questions on a domain's passages, for a teacher to answer.

A writer, google/flan-t5-base, asks about one sentence at a time. A question is kept if the teacher
finds its answer in that sentence. The file then serves as `finetune --unlabelled`.
"""

import argparse
import json
import random
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from metaqa import Reader, load_examples
from metaqa.data.stretches import _sentences

_WRITER, _TEACHER = "google/flan-t5-base", "deepset/roberta-base-squad2"
_PROMPT = "Write a question about the following text:\n\n{}"
_LEAST_CHARS, _AT_ONCE = 40, 16


def _written(texts: list[str]) -> list[str]:
    tokenizer = AutoTokenizer.from_pretrained(_WRITER)
    writer = AutoModelForSeq2SeqLM.from_pretrained(_WRITER, use_safetensors=True)
    questions = []
    for at in range(0, len(texts), _AT_ONCE):
        prompts = [_PROMPT.format(text) for text in texts[at : at + _AT_ONCE]]
        inputs = tokenizer(prompts, return_tensors="pt", padding=True, truncation=True)
        tokens = writer.generate(**inputs, max_new_tokens=32)
        questions += tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return questions


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("passages", type=Path, help="a file of questions; its passages alone count")
    parser.add_argument("out", type=Path, help="a .jsonl file, named after the domain")
    parser.add_argument("--tries", type=int, default=200)
    args = parser.parse_args()
    passages = dict.fromkeys(example.context for example in load_examples(args.passages))
    places = [
        (text, a, b) for text in passages for a, b in _sentences(text) if b - a >= _LEAST_CHARS
    ]
    places = random.Random(0).sample(places, min(args.tries, len(places)))
    teacher, kept = Reader.load(_TEACHER, precision="fp32"), []
    written = _written([text[a:b] for text, a, b in places])
    for number, ((text, a, b), question) in enumerate(zip(places, written, strict=True)):
        if not question.endswith("?"):
            continue
        best = teacher.answer(question=question, context=text)
        if a <= best.start < best.end <= b and best.no_answer_margin < 0:
            kept.append({"id": f"model-written-{number}", "context": text, "question": question})
    args.out.parent.mkdir(parents=True, exist_ok=True)
    args.out.write_text("".join(json.dumps(row) + "\n" for row in kept), "utf-8")
    print(f"Kept {len(kept)} of {len(places)} model-written questions.")
