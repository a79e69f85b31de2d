"""Tiny tokenizers with the habits of SentencePiece and of byte-level BPE."""

import string
import struct

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def unigram(*words: str) -> Tokenizer:
    """XLM-R's layout: special tokens are pieces too, and U+000B is deleted.

    Each of `words` is one token, and any other text is spelt out.
    """
    pieces = [*words, "▁", *string.ascii_letters, *string.digits, *string.punctuation]
    vocab = [(name, 0.0) for name in SPECIALS] + [(piece, -1.0) for piece in pieces]
    tokenizer = Tokenizer(models.Unigram(vocab, unk_id=3))
    tokenizer.add_special_tokens(SPECIALS)
    tokenizer.normalizer = normalizers.Precompiled(_map_that_deletes(0x0B))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> </s> $B </s>", [("<s>", 0), ("</s>", 2)]
    )
    return tokenizer


def _map_that_deletes(byte: int) -> bytes:
    """SentencePiece's character map: a double-array trie of one key, then its empty value."""
    units = [0] * 512
    units[0] = 256 << 10  # where the root's children are
    units[256 ^ byte] = 1 << 10 | 1 << 8 | byte  # where its value is, that it has one, its label
    units[256 ^ byte ^ 1] = 1 << 31
    return struct.pack("<513I", 4 * len(units), *units) + b"\0"
