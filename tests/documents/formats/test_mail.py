"""E-mails, with their attachments."""

from email.message import EmailMessage

import pytest

from metaqa import UserError
from metaqa.documents.parsing import parse


def mail(subject="Café order", body="Two sacks of rye.", **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "The Mill <mill@example.org>", subject
    message.set_content(body, **options)
    return message


def read(message):
    return parse(bytes(message), ".eml", "utf-8")


@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-15", "utf-16"])
@pytest.mark.parametrize("transfer", ["base64", "quoted-printable"])
def test_headers_and_body_are_decoded(charset, transfer):
    message = mail()
    message.set_content(
        "5 € für Mehl".encode(charset), "text", "plain", transfer, params={"charset": charset}
    )
    assert (
        read(message).text
        == "From: The Mill <mill@example.org>\nSubject: Café order\n\n5 € für Mehl"
    )


def test_a_body_in_two_forms_is_read_once():
    (message := mail()).add_alternative("<p>Two sacks of <b>rye</b>.</p>", subtype="html")
    assert read(message).text.count("Two sacks of rye.") == 1


def test_attachments_are_read_or_named():
    message = mail()
    message.add_attachment(b"<p>Total 7.50", "application", "octet-stream", filename="bill.HTML")
    message.add_attachment(b"PK", "application", "zip", filename="more.zip")
    message.add_attachment(b"%PDF", "application", "pdf", filename="broken.pdf")
    message.add_attachment(mail("Earlier", "Is there rye?"))
    content = read(message)
    assert "Attachment: bill.HTML\n\nTotal 7.50" in content.text
    assert content.text.endswith("Subject: Earlier\n\nIs there rye?")
    assert [warning.partition(":")[0] for warning in content.warnings] == [
        "its attachment more.zip is not read",
        "its attachment broken.pdf is not read",
    ]


def test_a_message_as_a_program_left_it():
    data = "Subject: Größe\r\nDate: 5 Aug 31 9:00 +0100\r\n\r\nZwölf\r\nSäcke\r\n".encode()
    assert (
        parse(data, ".eml", "utf-8").text
        == "Date: 5 Aug 31 9:00 +0100\nSubject: Größe\n\nZwölf\nSäcke"
    )
    with pytest.raises(UserError, match="headers"):
        parse(b"just some text", ".eml", "utf-8")
