import pytest

from metaqa import UserError
from tests.documents.files import text_of

CASES = {
    "<p style='color:#FFF'>no <b style='color:red'>yes</b>": "yes",
    "<div style='background:navy'><p style='color:white'>yes": "yes",
    "<p style='DISPLAY: none'>no</p><p style='opacity:0'>no</p><dialog>no</dialog>yes": "yes",
    "<div style='visibility:hidden'>no <b style='visibility:visible'>yes</b></div>": "yes",
    "<div style='font-size:0'>no <b style='font-size:9pt'>yes</b></div>": "yes",
    "<p style='position:absolute;left:-9999px'>no</p><p style='opacity:0.5'>yes": "yes",
    "<style>/* a */ .Old, #x b {display:none}</style><p class=Old>no<p id=x>yes<b>no</b>": "yes",
    "<style>p.a{display:block} p{display:none}</style><p class=a>yes<p>no": "yes",
    "<style>p{display:none!important}</style><p style='display:block'>no</p>yes": "yes",
    "<style>@media print{p{display:none}} @media screen{b{display:none}}</style><p>yes<b>no": "yes",
    "<style>p::before, p:nonsense, p:hover {display:none}</style><p>yes": "yes",
    "<del>1</del><s>2</s><strike>3</strike><u style='text-decoration:line-through'>4</u>5": "5",
    "400<sup><a>1</a></sup> 4<sup>th</sup> CO<sub>2</sub> Ltd<sup>a</sup>": "400¹ 4th CO₂ Ltd^a",
    "400<span style='vertical-align:super'>12</span>": "400¹²",
    "Fee<input value=640><input type=hidden value=no><textarea>a\nb</textarea>": "Fee 640 a b",
    "<input type=radio>van<input type=radio checked>barge": "☐ van ☒ barge",
    "<select><option>van<option selected>barge</select><select><option>a<option>b": "barge a",
    "<ol start=7><li><p>a<ol type=i><li value=4>b<li hidden>no<li>c</ol><li>d": (
        "7. a iv. b v. c 8. d"
    ),
    "<ol reversed style='list-style-type:upper-alpha'><li>x<li>y</ol><ul><li>z": "B. x A. y z",
    "<table><tr><td>a<table><tr><td>b<td>c</table><td><p>d<p>e<tr><td>1<td>2": "a b c d e 1 2",
    "<div style='display:flex'><span>11</span><span>2</span></div>": "11 2",
    "<title>no</title><script>no</script><!-- no -->" + "<b>" * 3000 + "yes": "yes",
}


@pytest.mark.parametrize("html", CASES, ids=range(len(CASES)))
def test_a_page_reads_as_a_browser_shows_it(tmp_path, html):
    (tmp_path / "a.html").write_text(html, "utf-8")
    assert text_of(tmp_path) == CASES[html]


@pytest.mark.parametrize(
    ("head", "text", "encoding"),
    [
        ("<meta charset=shift_jis>", "①家賃", "cp932"),
        ("<meta charset=ks_c_5601-1987>", "똠방", "cp949"),
        ("<?xml version='1.0' encoding='latin1'?>", "€5", "cp1252"),
        ("<!-- <meta charset=koi8-r> --><meta charset=us-ascii>", "café", "cp1252"),
        ("<meta charset=utf-16>", "café", "utf-8"),
        ("<meta charset=nonsense>", "café", "utf-8"),
        ("<meta charset=latin1>", "café", "utf-16"),
    ],
)
def test_a_label_means_what_it_does_to_a_browser(tmp_path, head, text, encoding):
    (tmp_path / "a.html").write_text(f"{head}<p>{text}", encoding)
    assert text_of(tmp_path) == text


def test_a_frame_is_named(tmp_path, caplog):
    (tmp_path / "a.html").write_text("Terms<iframe src=fees.html>no</iframe>")
    assert text_of(tmp_path) == "Terms"
    assert "a.html: frames and embedded files are not read: fees.html" in caplog.text


def test_a_page_that_would_take_minutes_to_parse_is_refused(tmp_path):
    (tmp_path / "a.html").write_text("<div>a" * 200_000)
    with pytest.raises(UserError, match="20,000 unclosed tags"):
        text_of(tmp_path)
