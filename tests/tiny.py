"""Tiny random models with tokenizers, built offline."""

import string
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

WORDS = """
a about after all also an and are as at be been before but by can city could day did do does
each first for from had has have he her his how in into is it its last made many more most much
name new no not of on one or other our out over people said she so some than that the their them
then there these they this three time to two up us was water we were what when where which while
who why will with would year you red green blue black white mill river bridge tower garden
"""
WIDTH, LAYERS, HEADS = 32, 2, 2
_IDS = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
# What an architecture needs beside BERT's keys. None drops a key.
_OWN_SHAPES: dict[str, dict[str, Any]] = {
    "albert": {"embedding_size": WIDTH},
    "bart": {"decoder_layers": 1, "decoder_attention_heads": HEADS, "type_vocab_size": None}
    | {"encoder_ffn_dim": WIDTH, "decoder_ffn_dim": WIDTH, "dropout": 0.0},
    "convbert": {"embedding_size": WIDTH},
    "deberta": {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    "deberta-v2": {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    "funnel": {"num_hidden_layers": None, "block_sizes": [1, 1], "d_head": 8, "d_inner": WIDTH},
    "longformer": {"attention_window": 8, "sep_token_id": 2},
    "luke": {"entity_vocab_size": 4, "entity_emb_size": WIDTH},
    "modernbert": _IDS | {"cls_token_id": 2, "sep_token_id": 3, "type_vocab_size": None},
    "mpnet": {"type_vocab_size": None},
    "xlnet": {"max_position_embeddings": None, "d_head": WIDTH // HEADS, "d_inner": WIDTH},
}


def wordpiece_tokenizer(kind: str = "distilbert") -> Any:
    """Common words are one token; any other ASCII text is spelt out, never [UNK]."""
    alphanumeric = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *alphanumeric, *string.punctuation]
    pieces += [f"##{character}" for character in alphanumeric] + WORDS.split()
    vocab = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    make = transformers.DistilBertTokenizer if kind == "distilbert" else transformers.BertTokenizer
    return make(vocab=vocab, model_max_length=512)


def byte_tokenizer() -> Any:
    """RoBERTa's layout. A letter takes the space before it; any other byte is a token."""
    merges = [("Ġ", letter) for letter in string.ascii_letters]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    pieces += ["".join(pair) for pair in merges]
    vocab = {piece: i for i, piece in enumerate(pieces)}
    return transformers.RobertaTokenizer(vocab=vocab, merges=merges, model_max_length=512)


def tokenizer(kind: str = "distilbert") -> Any:
    return byte_tokenizer() if kind in ("roberta", "longformer") else wordpiece_tokenizer(kind)


def qa_model(kind: str = "distilbert", dropout: float = 0.1, seed: int = 0, **config: Any) -> Any:
    """A random model for `tokenizer(kind)`: distilbert, bert, roberta, or another BERT shape."""
    shape: dict[str, Any] = {
        "vocab_size": len(tokenizer(kind)),
        "hidden_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "max_position_embeddings": 514 if kind == "roberta" else 512,
    }
    if kind == "distilbert":
        shape |= {"hidden_dim": 2 * WIDTH}
        rates = ["dropout", "attention_dropout", "qa_dropout"]
    else:
        shape |= {"intermediate_size": 2 * WIDTH, "type_vocab_size": 1 if kind == "roberta" else 2}
        rates = ["hidden_dropout_prob", "attention_probs_dropout_prob"]
    shape |= dict.fromkeys(rates, dropout) | _OWN_SHAPES.get(kind, {}) | config
    shape = {key: value for key, value in shape.items() if value is not None}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return transformers.AutoModelForQuestionAnswering.from_config(
            transformers.AutoConfig.for_model(kind, **shape)
        )


def save_model(folder: Path, kind: str = "distilbert", **options: Any) -> Path:
    """A Hugging Face folder of `qa_model(kind, **options)` and its tokenizer."""
    qa_model(kind, **options).save_pretrained(folder)
    tokenizer(kind).save_pretrained(folder)
    return folder
