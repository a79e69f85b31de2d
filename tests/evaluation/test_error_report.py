"""`evaluate --report`, and what it says of confidence."""

import json
import shutil
from pathlib import Path

import pytest

ATTACK = "<img src=x onerror=\"document.title='ran'\"></p></script>"
PASSAGE = f"the old red mill by the blue tower {ATTACK}"
# A question's gold answer and its prediction, by the kind of error.
CASES = {
    "right": ("blue tower", "blue tower"),
    "too long": ("red mill", "old red mill"),
    "too short": ("old red mill", "mill"),
    "partly right": ("old red", "red mill"),
    "wrong place": ("tower", ATTACK),
    "left blank": ("mill", ""),
    "should be blank": ("", "mill"),
    "no prediction": ("mill", None),
}


@pytest.fixture
def evaluate(metaqa):
    gold, predicted = [], []
    for number, (kind, (answer, text)) in enumerate(CASES.items()):
        row = {"id": kind, "context": PASSAGE, "question": f"{kind}? {ATTACK}", "answer": answer}
        gold.append(row | {"domain": ["mills", ATTACK][number % 2], "is_impossible": not answer})
        if text is not None:
            predicted.append({"id": kind, "text": text, "confidence": 0.9 - number / 10})
    for name, rows in (("gold", gold), ("predicted", predicted)):
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    files = ["--gold", "gold.jsonl", "--predictions", "predicted.jsonl"]
    return lambda *flags: metaqa("evaluate", *files, *flags).out


def test_evaluate_tells_how_many_can_be_answered_at_a_precision(evaluate):
    row = json.loads(evaluate("--json"))["confidence"]["coverage"][0]
    assert row == {"precision": 80, "questions": 2, "share": 25, "min_confidence": 0.8}
    assert "--min-confidence" in evaluate()
    assert json.loads(evaluate("--json", "--min-confidence", 0.85))["all"]["em"] == 25


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_in_a_browser(evaluate):
    from playwright.sync_api import sync_playwright

    evaluate("--report", "errors.html")
    address, requests = Path("errors.html").absolute().as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page = browser.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert requests == [address] and page.title() != "ran"
        assert page.locator("img").evaluate("picture => picture.naturalWidth") > 0
        assert page.locator(".passage").all_inner_texts() == [PASSAGE] * len(CASES)
        shown = page.locator("article:visible")
        assert shown.first.get_attribute("data-kind") == "wrong place"
        assert shown.last.get_attribute("data-kind") == "right"
        for kind, (answer, text) in CASES.items():
            page.select_option("#kind", kind)
            assert shown.locator("h2").all_inner_texts() == [f"{kind}? {ATTACK}"]
            marks = (shown.locator(f"mark.{name}") for name in ("gold", "predicted"))
            assert ["".join(mark.all_inner_texts()) for mark in marks] == [answer, text or ""]
        page.select_option("#kind", "")
        page.select_option("#domain", label=ATTACK)
        assert (shown.count(), page.inner_text("#shown")) == (4, "4")
