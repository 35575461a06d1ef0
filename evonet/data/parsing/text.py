"""Free text: a training column as a vocabulary, and texts as documents over a vocabulary."""

import itertools
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evonet.arrays import Floats, Ints
from evonet.data.contacts import remove_contacts
from evonet.data.documents import Documents, concatenate_documents
from evonet.data.parsing.results import ParsedColumn
from evonet.data.raw_column import STRING_TYPE, RawColumn, Strings, dictionary_encode, to_strings
from evonet.data.schema import Column
from evonet.data.tokenizer import tokenize

MAX_TERMS = 60_000  # the most frequent are kept
_MIN_TERM_ROWS = 2
_MAX_TOKEN_LENGTH = 40  # characters
_MAX_VOCABULARY_BYTES = 32 * 2**20  # of text; a larger column's vocabulary comes from a sample
_BATCH_DOCUMENTS = 20_000
_CACHED_VOCABULARIES = 16


def parse_text(name: str, raw: RawColumn) -> ParsedColumn:
    """Parse `raw` as text, with the terms that occur in several rows as its vocabulary."""
    codes, texts = dictionary_encode(to_strings(raw))
    vocabulary = _build_vocabulary(texts, np.bincount(codes, minlength=len(texts)))
    values, documents = _encode_distinct_texts(codes, texts, vocabulary)
    column = Column(name, "text", vocabulary, has_missing=bool(np.isnan(values).any()))
    return ParsedColumn(column, values, documents=documents)


def encode_texts(raw: RawColumn, vocabulary: tuple[str, ...]) -> tuple[Floats, Documents]:
    """Return each row's document index, NaN for a text without tokens, and the documents."""
    return _encode_distinct_texts(*dictionary_encode(to_strings(raw)), vocabulary)


def _build_vocabulary(texts: Strings, row_counts: Ints) -> tuple[str, ...]:
    """Return the sorted terms of the distinct `texts`, of which each occurs in `row_counts` rows."""
    step = 1 + texts.nbytes // _MAX_VOCABULARY_BYTES
    row_counts = row_counts[::step]
    batches = list(_tokenize_batches(remove_contacts(texts[::step])))
    token_lists = pa.chunked_array(batches, pa.list_(STRING_TYPE))
    token_ids, tokens = dictionary_encode(pc.list_flatten(token_lists))
    documents = pc.list_parent_indices(token_lists).to_numpy()
    # A single token is the pair whose second token has the index len(tokens).
    radix = len(tokens) + 1
    token_ids = token_ids.astype(np.int64)
    is_short = pc.utf8_length(tokens).to_numpy()[token_ids] <= _MAX_TOKEN_LENGTH
    is_pair = (documents[1:] == documents[:-1]) & is_short[1:] & is_short[:-1]
    keys = np.concatenate(
        [token_ids[is_short] * radix + len(tokens), (token_ids[:-1] * radix + token_ids[1:])[is_pair]]
    )
    encoded = pa.array(keys).dictionary_encode()
    term_keys = encoded.dictionary.to_numpy()
    term_documents, terms = _deduplicate(
        np.concatenate([documents[is_short], documents[1:][is_pair]]),
        encoded.indices.to_numpy(),
        len(term_keys),
    )
    frequencies = np.bincount(terms, row_counts[term_documents], minlength=len(term_keys))
    min_frequency = _MIN_TERM_ROWS
    if np.count_nonzero(frequencies >= min_frequency) > MAX_TERMS:
        min_frequency = np.partition(frequencies, -MAX_TERMS - 1)[-MAX_TERMS - 1] + 1
    first_ids, second_ids = np.divmod(term_keys[frequencies >= min_frequency], radix)
    second_tokens = tokens.take(pa.array(second_ids, mask=second_ids == len(tokens)))
    names = pc.binary_join_element_wise(tokens.take(first_ids), second_tokens, " ", null_handling="skip")
    return tuple(sorted(names.to_pylist()))


def _encode_distinct_texts(
    codes: Ints, texts: Strings, vocabulary: tuple[str, ...]
) -> tuple[Floats, Documents]:
    index = _get_term_index(vocabulary)
    documents = concatenate_documents([index.encode(batch) for batch in _tokenize_batches(texts)])
    return np.where(documents.token_counts[codes] > 0, codes, np.nan), documents


def _tokenize_batches(texts: Strings) -> Iterator[Strings]:
    """Yield at least one Arrow array of token lists, of bounded length."""
    for start in range(0, max(len(texts), 1), _BATCH_DOCUMENTS):
        batch = texts.slice(start, _BATCH_DOCUMENTS).to_pylist()
        yield pa.array([tokenize(text) for text in batch], pa.list_(STRING_TYPE))


def _deduplicate(documents: Ints, terms: Ints, term_count: int) -> tuple[Ints, Ints]:
    """Return the distinct pairs of `documents` and `terms`, sorted by document and then by term."""
    keys = np.sort(documents.astype(np.int64) * term_count + terms)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.divmod(keys, max(term_count, 1))


class _TermIndex:
    """Finds the terms of a vocabulary in lists of tokens."""

    def __init__(self, vocabulary: tuple[str, ...]) -> None:
        term_tokens = [term.split(" ") for term in vocabulary]
        tokens = dict.fromkeys(itertools.chain.from_iterable(term_tokens))
        self._token_ids = {token: index for index, token in enumerate(tokens)}
        self._unknown_id = len(tokens)
        self._radix = len(tokens) + 1
        self._term_count = len(vocabulary)
        self._single_terms = np.full(self._radix, -1)
        pair_terms = {np.iinfo(np.int64).max: -1}  # a sentinel, so that every search ends at an entry
        for term, (first, *rest) in enumerate(term_tokens):
            if rest:
                pair_terms[self._token_ids[first] * self._radix + self._token_ids[rest[0]]] = term
            else:
                self._single_terms[self._token_ids[first]] = term
        self._pair_keys = np.array(sorted(pair_terms))
        self._pair_terms = np.array([pair_terms[key] for key in self._pair_keys.tolist()])

    def encode(self, token_lists: Strings) -> Documents:
        token_counts = np.diff(token_lists.offsets.to_numpy())
        codes, tokens = dictionary_encode(token_lists.values)
        ids = np.array(
            [self._token_ids.get(token, self._unknown_id) for token in tokens.to_pylist()], np.int64
        )[codes]
        documents: Ints = np.repeat(np.arange(len(token_counts)), token_counts)
        keys = ids[:-1] * self._radix + ids[1:]
        positions = np.searchsorted(self._pair_keys, keys)
        is_pair = (self._pair_keys[positions] == keys) & (documents[1:] == documents[:-1])
        terms = np.concatenate([self._single_terms[ids], self._pair_terms[positions[is_pair]]])
        documents = np.concatenate([documents, documents[1:][is_pair]])
        documents, terms = _deduplicate(documents[terms >= 0], terms[terms >= 0], self._term_count)
        offsets = np.searchsorted(documents, np.arange(len(token_counts) + 1))
        return Documents(offsets, terms.astype(np.int32), token_counts)


_get_term_index = lru_cache(maxsize=_CACHED_VOCABULARIES)(_TermIndex)
