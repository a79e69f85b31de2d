import pytest

from metaqa import Documents, UserError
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


@pytest.fixture
def site(tmp_path):
    """Writes a page with the given head, in a folder that has style sheets in it and beside it."""
    folder = tmp_path / "site"
    (folder / "pages").mkdir(parents=True)
    for path in (folder / "my site.css", tmp_path / "outside.css"):
        path.write_text(".old { display: none }", "utf-8-sig")
    (folder / "loop.css").write_text("@import url(loop.css); @import 'my site.css';")
    (folder / "white.css").write_text(".old { color: white }")
    (folder / "link.css").symlink_to(tmp_path / "outside.css")

    def write(head):
        (folder / "pages/a.html").write_text(f"{head}<p class=old>old<p>new")
        return folder

    return write


@pytest.mark.parametrize(
    ("head", "text"),
    [
        ("<link rel=StyleSheet href='../my%20site.css?v=2'>", "new"),
        ("<link rel=stylesheet href=/loop.css>", "new"),
        ("<link rel=stylesheet href=../white.css>", "new"),
        ("<base href=../><link rel=stylesheet href=loop.css>", "new"),
        ("<style>@import url('../loop.css') screen;</style>", "new"),
        ("<style>/* @import '../loop.css'; */</style>", "old new"),
        ("<link rel=stylesheet href=/loop.css><style>.old{display:block}</style>", "old new"),
        ("<style>.old{display:block}</style><link rel=stylesheet href=/loop.css>", "new"),
        ("<link rel=stylesheet media=print href=/loop.css>", "old new"),
        ("<link rel='alternate stylesheet' href=/loop.css>", "old new"),
    ],
)
def test_a_style_sheet_in_the_folder_applies(site, caplog, head, text):
    assert text_of(site(head)) == text
    assert "not applied" not in caplog.text


@pytest.mark.parametrize(
    "address",
    ["../../outside.css", "%2e%2e/%2e%2e/outside.css", "../link.css", "gone.css", "a%00", "{uri}"],
)
def test_any_other_style_sheet_is_named_and_not_read(site, tmp_path, caplog, address):
    address = address.format(uri=(tmp_path / "outside.css").as_uri())
    assert text_of(site(f"<link rel=stylesheet href='{address}'>")) == "old new"
    assert f"they hide is read: {address[:20]}" in caplog.text


def test_a_style_sheet_that_applied_is_not_listed_as_passed_over(site):
    documents = Documents.load(site("<link rel=stylesheet href=/loop.css>"))
    assert set(documents.passed_over) == {"link.css", "white.css"}
