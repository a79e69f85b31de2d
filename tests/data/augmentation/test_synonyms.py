import nltk
import pytest
from nltk.tag import PerceptronTagger

from metaqa.data.augmentation import wordnet
from metaqa.data.augmentation.synonyms import Thesaurus


@pytest.fixture(scope="module")
def thesaurus():
    return Thesaurus()


def test_synonyms_are_wordnets(thesaurus):
    synonyms = thesaurus.synonyms("car")
    assert {"automobile", "cable car"} <= set(synonyms)
    assert "car" not in synonyms
    assert thesaurus.synonyms("qqqq") == ()


def test_no_synonym_is_a_name(thesaurus):
    synonyms = thesaurus.synonyms("job")
    assert "task" in synonyms
    assert "book of job" not in [synonym.lower() for synonym in synonyms]


@pytest.mark.parametrize(
    "text",
    [
        "He is in it, and who are they?",
        "Reading, BOAT, iPhone",
        "three 3rd 1,000 not never",
        "won't shan’t well-known",
        "www.house.example post@house.example",
        "café cafe\u0301 re\u0301sume\u0301",
        "",
        " ... 🙂",
    ],
)
def test_protected_text_offers_no_word(thesaurus, text):
    assert thesaurus.words(text) == []


def test_words_are_found_by_code_point(thesaurus):
    passage = "🙂 The “big”  boat🙂car."
    found = [passage[word.start : word.end] for word in thesaurus.words(passage)]
    assert found == ["big", "boat", "car"]


def test_a_tagger_holds_synonyms_to_the_part_of_speech(tmp_path, monkeypatch):
    tagger = PerceptronTagger(load=False)  # NLTK's real class, taught one sentence
    tagger.train([[("the", "DT"), ("book", "NN")]] * 20, nr_iter=1)
    folder = tmp_path / "taggers" / wordnet.TAGGER
    folder.mkdir(parents=True)
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path), *nltk.data.path])
    tagger.save_to_json(lang="eng", loc=str(folder))
    thesaurus = Thesaurus()
    (word,) = thesaurus.words("the book")
    assert "volume" in word.synonyms
    assert "reserve" not in word.synonyms
    assert "reserve" in thesaurus.synonyms("book")
