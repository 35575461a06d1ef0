"""Free text, checked against scikit-learn's vectorizer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from evonet.data.parsing.text import encode_texts
from evonet.data.serialization import compute_fingerprint, load_dataset, save_dataset
from evonet.data.table import Table
from evonet.data.tokenizer import LOWERCASE_RANGES, to_lowercase, tokenize
from evonet.errors import InputError
from tests.data.tables import get_input, load_dataset_from, make_sales_frame, parse_values

WORDS = ["red", "Blue", "très", "big", "small", "не", "好", "42"]


def make_texts(seed, row_count=60):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(3, 9))) + f", x{index}!" for index in range(row_count)]


def test_tokens_are_lower_case_words_or_single_characters():
    assert tokenize("Didn't FIT—Größe_42; ХОРОШО 很好😀") == [
        "didn",
        "t",
        "fit",
        "größe",
        "42",
        "хорошо",
        "很",
        "好",
        "😀",
    ]


def test_lower_casing_agrees_with_unicode():
    for first, last, stride, _ in LOWERCASE_RANGES:
        for code_point in range(first, last + 1, stride):
            assert chr(to_lowercase(code_point)) == chr(code_point).lower()[0]


@given(st.integers(0, 99))
def test_the_vocabulary_and_matrix_agree_with_scikit_learn(seed):
    texts = [*make_texts(seed, 12), "", "?!"]
    texts.append(texts[0])
    parsed = parse_values(texts, "text")
    vectorizer = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), min_df=2, binary=True)
    expected = vectorizer.fit_transform(texts).toarray() / np.sqrt(
        [[max(1, len(tokenize(text)))] for text in texts]
    )
    assert list(parsed.column.levels) == vectorizer.get_feature_names_out().tolist()
    matrix = parsed.documents.to_matrix(parsed.values, len(parsed.column.levels))
    np.testing.assert_allclose(matrix.toarray(), expected, rtol=1e-6)
    assert np.isnan(parsed.values).tolist() == [False] * 12 + [True, True, False]


def test_a_pair_is_found_without_its_tokens_in_the_vocabulary():
    values, documents = encode_texts(
        Table.from_frame({"a": ["not", "good", "Not good"]}).columns["a"], ("not good",)
    )
    assert [part.tolist() for part in documents.gather(values)[:2]] == [[2], [0]]


def test_contact_details_never_become_terms():
    texts = [f"{text} mail ann.lee@example.org or call +1 (415) 555-0123" for text in make_texts(0)]
    levels = get_input(load_dataset_from(make_sales_frame().assign(note=texts)), "note").levels
    assert "call" in levels
    assert not {"ann", "lee", "example", "415", "555", "0123"} & {
        token for level in levels for token in level.split()
    }


def test_prose_is_text_unless_it_repeats_or_names_people():
    texts = make_texts(0)
    frame = make_sales_frame().assign(review=texts, product=np.resize(texts[:25], 60), full_name=texts)
    kinds = {column.name: column.kind for column in load_dataset_from(frame).schema.inputs}
    assert (kinds["review"], kinds["product"], "full_name" in kinds) == ("text", "category", False)
    assert get_input(load_dataset_from(frame, text=("product",)), "product").kind == "text"
    assert "review" not in load_dataset_from(frame, target=()).schema.input_names
    with pytest.raises(InputError, match="--text 'review' needs a --target"):
        load_dataset_from(frame, target=(), text=("review",))


def test_two_text_columns_share_the_documents_and_are_stored(tmp_path):
    dataset = load_dataset_from(make_sales_frame().assign(first=make_texts(0), second=make_texts(1)))
    save_dataset(dataset, tmp_path / "dataset")
    loaded = load_dataset(tmp_path / "dataset")
    assert compute_fingerprint(loaded) == compute_fingerprint(dataset)
    column = loaded.schema.inputs[-1]
    _, terms, _ = loaded.documents.gather(loaded.x[:1, -1])
    assert {column.levels[term] for term in terms if " " not in column.levels[term]} == set(
        tokenize(make_texts(1)[0])[:-1]
    )
    assert column.level_counts[column.levels.index("red")] == sum("red" in text for text in make_texts(1))
