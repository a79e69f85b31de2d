"""`--help`: an example, and the flags that most users need. `--help-all` has every flag."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from metaqa.settings import DEFAULT_READER

EXAMPLES = {
    "meta": "--data datasets --episodes 2400 --preset fields --out runs/meta",
    "multitask": "--data datasets --preset fields --out runs/baseline",
    "finetune": "--train labelled.csv --folds 5 --out runs/mine",
    "episodes": "--tasks datasets/fields_val --shots 0 1 4 16 --adapter head",
    "predict": "--model runs/mine --input questions.csv --out answers.xlsx",
    "evaluate": "--gold labelled.csv --model runs/mine",
    "ask": '--model runs/mine --documents contracts --question "When does the lease end?"',
    "extract": "--documents contracts --fields fields.toml --labels done.xlsx --out table.xlsx",
    "review": "--documents contracts --fields fields.toml --labels labels.xlsx",
    "suggest": "--model runs/mine --input answers.xlsx --n 50 --out to-check.xlsx",
    "export": "--model runs/mine --int8 --out mine-onnx",
    "data": "check labelled.csv",
    "data check": "labelled.csv",
    "data convert": "export.json --out rows.jsonl",
    "data split": "labelled.csv --share 0.3 --out parts",
    "data augment": "labelled.csv --copies 4 --out copies.jsonl",
    "data download": "--out datasets",
    "study": "run studies/aids.toml --dry-run",
    "study run": "studies/aids.toml --dry-run",
    "study report": "results/aids",
}
_MODEL = {"--model M": "a hub name, a model folder or a run folder"}
_ANSWERING = "a hub name, a model or run folder, or an export"
_READER = {"--model M": f"{_ANSWERING}; else {DEFAULT_READER}"}
_DATA = {"--data DIR": "holds indomain_train/ and so on; else $METAQA_DATA, ./datasets or a sample"}
_TRAINING = {
    "--lr X": "the learning rate",
    "--preset NAME": "a named set of settings, or a TOML file; `smoke` runs in under a minute",
    "--out DIR": "the run folder; else the next free runs/COMMAND-N",
    "--resume": "go on with the stopped run in --out",
}
_SEED = {"--seed N": "decides every random choice"}
_COLUMNS = {"--columns OURS=YOURS": "your names for context, question, answer or id"}
_DEVICE = {"--device NAME": "auto, cpu, cuda or cuda:N"}
_INT8 = {"--int8": "run on the CPU with 8-bit weights: faster, and a little less accurate"}
_DECODER = {"--decoder NAME": "exact, or robustqa for comparing with published figures"}
_UNSURE = {"--min-confidence X": "leave blank the answers with less confidence"}
_OVERWRITE = {"--overwrite": "replace --out even if it was edited, or metaqa did not write it"}
_ADAPTER = {"--adapter NAME": "gradient, head or MODULE:CLASS; else by the model and the labels"}
_MAIN_FLAGS = {
    "meta": {
        **_DATA,
        **_MODEL,
        "--episodes N": "outer steps",
        "--algorithm NAME": "reptile, fomaml, maml, head, or your own as MODULE:CLASS",
        "--adversary KIND": "what the domain adversary reads: cls, sequence or off",
        **_SEED,
        **_TRAINING,
    },
    "multitask": {
        **_DATA,
        **_MODEL,
        "--epochs X": "passes over the training data",
        "--steps N": "a number of batches, in place of --epochs",
        "--augment KIND": "copies of the small sets: synonym, eda, repeat or none",
        **_SEED,
        **_TRAINING,
    },
    "finetune": {
        "--train PATH": "your labelled questions: a file, or a folder of files",
        "--val PATH": "questions that choose which weights to keep",
        "--folds K": "in place of --val, cross-validate; keeps the starting model if it wins",
        **_MODEL,
        **_ADAPTER,
        "--teacher M": "a larger reader to learn from",
        "--unlabelled PATH": "questions without answers, for the teacher to answer",
        **_COLUMNS,
        **{flag: _TRAINING[flag] for flag in ("--preset NAME", "--out DIR")},
    },
    "episodes": {
        "--hide-questions": "give the reader no question, so the labels alone say what is wanted",
        **_READER,
        "--tasks PATH": "a folder with a file for each task, or a split such as fields_val",
        "--tasks-by HOW": "question makes a task of each question that the rows ask",
        "--shots K...": "the numbers of labels to try",
        "--episodes N": "draws of each task, for each number of labels",
        "--queries N": "score this many questions of each task; else all the rest",
        **_ADAPTER,
        "--against FILE": "what --json printed for a baseline; gives the paired difference",
        "--json": "print JSON, with each task's score",
    },
    "predict": {
        **_READER,
        "--input PATH": "the questions: a file, or a folder of files",
        "--out FILE": "the answers, as .xlsx, .csv, .json, or .jsonl with offsets and confidence",
        **_OVERWRITE,
        **_COLUMNS,
        "--max-answer-tokens N": "the longest answer",
        "--abstain-above X": "give no answer when that beats the best span by over X; or never",
        **_UNSURE,
        **_DEVICE,
        **_INT8,
    },
    "evaluate": {
        "--gold PATH": "labelled questions: a file, or a folder of files",
        "--model M": _ANSWERING,
        "--predictions FILE": "in place of --model, a file that `predict` wrote",
        "--against M": "another model, or its predictions; gives the difference and its interval",
        "--fields FILE": "score a table: --gold and --predictions have a row for each document",
        "--report FILE": "also write an .html page of the errors",
        "--json": "print JSON",
        **_COLUMNS,
        **_DECODER,
        **_DEVICE,
    },
    "ask": {
        **_READER,
        "--documents PATH": "a file, or a folder with its subfolders",
        "--question TEXT": "what to ask",
        "--questions FILE": "a .txt file, a question a line; or a sheet with a `question` column",
        "--each": "ask every question of every document, and write a row for each document",
        "--out FILE": ".xlsx to correct and train on, .csv, or .jsonl with offsets; else printed",
        **_OVERWRITE,
        **_UNSURE,
        **_DEVICE,
    },
    "extract": {
        "--documents PATH": "a file, or a folder with its subfolders",
        "--fields FILE": "a TOML file of fields, or a file of questions; else the model's own",
        "--labels SHEET": "filled rows to learn from: our table, corrected, or your own",
        "--out FILE": ".xlsx to correct, .csv, typed .parquet, or .jsonl with each value's place",
        **_READER,
        "--save DIR": "keep the reader, the fields and their heads for the next pile",
        "--jobs N": "fill the rows in this many processes",
        **_OVERWRITE,
        "--no-keep": "keep nothing of the documents in the cache folder",
        **_DEVICE,
    },
    "review": {
        "--documents PATH": "a folder with its subfolders, or a file",
        "--fields FILE": "a TOML file of fields; if there is none yet, add them on the page",
        "--labels SHEET": "the .xlsx or .csv sheet that keeps your corrections; made if need be",
        **_READER,
        "--port N": "the port on this machine; else any that is free",
        "--no-browser": "only print the page's address",
        "--no-keep": "keep nothing of the documents in the cache folder",
    },
    "suggest": {
        **_READER,
        "--input PATH": "questions with their passages, such as a sheet from `ask`",
        "--n N": "how many to pick",
        "--out FILE": "a sheet to correct, as .xlsx or .csv; or .json for Label Studio",
        "--pick HOW": "spread, over as many passages as there are; or unsure, the least confident",
        "--seed N": "decides the random picks",
        **_OVERWRITE,
        **_COLUMNS,
    },
    "export": {
        "--model M": f"{_MODEL['--model M']}; else {DEFAULT_READER}",
        "--out DIR": "a new or empty folder, which then serves as --model for answering",
        "--int8": "with 8-bit weights: smaller and faster, and a little less accurate",
        "--check PATH": "questions on which to compare it with its source; else a built-in few",
        **_COLUMNS,
        "--overwrite": "replace the export in --out",
    },
}
_ASKS = ("-h", "--help", "--help-all")


def after_help(
    command: str, argv: Sequence[str], about: str | None = None, defaults: Mapping[str, Any] = {}
) -> list[str]:
    """Answer `--help` and exit, where the command has a short form. Else the arguments for tyro."""
    if not any(ask in argv for ask in _ASKS):
        return list(argv)
    name = f"{command} {argv[0]}" if f"{command} {argv[0]}" in EXAMPLES else command
    if name in EXAMPLES:
        print(f"example: metaqa {name} {EXAMPLES[name]}\n")
    if "--help-all" in argv or name not in _MAIN_FLAGS:
        return ["--help" if argument in _ASKS else argument for argument in argv]
    parser = argparse.ArgumentParser(
        usage=argparse.SUPPRESS,
        description=about,
        epilog=f"`metaqa {name} --help-all` lists every flag.",
        add_help=False,
    )
    for spelling, does in _MAIN_FLAGS[name].items():
        flag, *value = spelling.split()
        default = defaults.get(flag[2:].replace("-", "_")) if flag != "--out" else None
        text = (f"{does} (default: {default})" if default and value else does).replace("%", "%%")
        shape: dict[str, Any] = {"metavar": value[0]} if value else {"action": "store_true"}
        parser.add_argument(flag, help=text, **shape)
    parser.print_help()
    sys.exit(0)
