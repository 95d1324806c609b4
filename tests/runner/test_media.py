"""Pictures and documents: what they are made from, and how they reach the model."""

import base64
from dataclasses import dataclass
from typing import Any

import pytest
from pydantic import BaseModel, Field

import kotto
from kotto import Document, History, Image
from kotto._conversation.encode import encode_result
from kotto._conversation.inputs import user_messages

JPEG = b"\xff\xd8\xff\xe0" + bytes(range(256))
IN_BASE64 = base64.b64encode(JPEG).decode()
PHOTO = Image.from_bytes(JPEG)
PAPER = Document.from_bytes(b"%PDF-1.4\n\xff", name="paper.pdf")


@pytest.mark.parametrize(
    "make",
    [
        lambda: Image.from_base64(f"data:image/png;base64,{IN_BASE64}"),
        lambda: Image(f"data:image/jpeg;base64,{IN_BASE64}"),
        lambda: Image.from_base64(base64.encodebytes(JPEG).decode()),
        lambda: Image.from_base64(base64.urlsafe_b64encode(JPEG).decode().rstrip("=")),
        lambda: Image.from_bytes(memoryview(JPEG), "image/jpg"),
    ],
)
def test_a_picture_is_the_same_however_it_was_wrapped(make):
    assert make() == Image(IN_BASE64, "image/jpeg")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-2.0", "a PDF.*Document"),
        (b'<svg xmlns="x"/>', "SVG.*Convert"),
        (b"<!DOCTYPE html><title>404</title>", "a web page"),
        (b"RIFF\x24\0\0\0WAVEfmt ", "sound"),
        (b"\0\0\0\x18ftypheic", "HEIC"),
        (b"PK\x03\x04", "archive"),
        (b"a,b\r\n1,2\r\n", "text.*Document"),
        (IN_BASE64.encode(), "from_base64"),
        (IN_BASE64, "not bytes"),
        (PHOTO, "already a `kotto.Image`"),
    ],
    ids=range(11),
)
def test_what_is_no_picture_is_named(data, cause):
    with pytest.raises(kotto.UsageError, match=cause):
        Image.from_bytes(data)


def test_a_format_that_the_user_names_is_left_to_the_provider():
    assert Image.from_bytes(b"\0\0\0\x18ftypheic", "image/heic").media_type == "image/heic"


@pytest.mark.parametrize(
    "make",
    [
        lambda: Image(JPEG),
        lambda: Image.from_base64("https://example.com/a.png"),
        lambda: user_messages([Image("photo.png")]),
        lambda: user_messages([[Document("paper.pdf")]]),
    ],
)
def test_bytes_a_path_or_an_address_are_not_taken_for_base64(make):
    with pytest.raises(kotto.UsageError, match="from_file"):
        make()


def test_a_text_file_is_the_same_however_it_was_saved(tmp_path):
    (file := tmp_path / "žluť notes.csv").write_bytes("\ufeffa,é\r\n1,2\r\n".encode())
    assert Document.from_file(file) == Document.from_bytes("a,é\n1,2\n".encode(), name=file.name)
    assert Document.from_file(file).text == "a,é\n1,2\n"
    assert (PAPER.media_type, PAPER.text) == ("application/pdf", None)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (JPEG, "a.txt is a picture"),
        ("é".encode("cp1252"), "a.txt is neither a PDF nor UTF-8"),
        ("plain".encode("utf-16-le"), "neither"),
        (b" \n", "empty"),
    ],
    ids=range(4),
)
def test_what_is_no_document_is_named(data, cause):
    with pytest.raises(kotto.UsageError, match=cause):
        Document.from_bytes(data, name="a.txt")


@dataclass
class Scan:
    front: Image
    paper: Document


class Claim(BaseModel):
    front: Image | None
    paper: Any
    hidden: Image = Field(Image("AAAA"), exclude=True)


@pytest.mark.parametrize("holder", [dict, Scan, Claim])
def test_files_inside_a_value_are_attached(holder):
    value = [holder(front=PHOTO, paper=PAPER)]
    text = '[{"front":"<image 1>","paper":"<document 1: paper.pdf>"}]'
    assert encode_result(value, 100) == (text, (PHOTO,), (PAPER,))
    (message,) = user_messages([value])
    assert (message.text, message.images, message.documents) == (text, (PHOTO,), (PAPER,))


def test_pictures_are_numbered_in_the_order_that_they_are_attached():
    (message,) = user_messages([first := Image("AAAA"), {"after": PHOTO}])
    assert (message.text, message.images) == ('{"after":"<image 2>"}', (first, PHOTO))


def test_a_picture_past_the_cut_is_not_attached():
    assert encode_result([PHOTO, "x" * 100, PHOTO], 50)[1] == (PHOTO,)


def test_a_history_keeps_its_documents_and_odd_text():
    history = History((kotto.Message("user", "caf\udce9"),)).user("Read.", PAPER, PHOTO)
    assert history[1].documents == (PAPER,)
    assert History.from_json(history.to_json().encode()) == history
