"""A file that is damaged, foreign or too new gets one clear error."""

import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from storage.saved_cases import VERSION_1, fit_of

import polytome as pt
from polytome.storage.file import checksum

GOOD = (VERSION_1 / "multinomial.json").read_bytes()


def resealed(path, change, source=GOOD):
    document = json.loads(source)
    change(document)
    path.write_text(json.dumps({**document, "checksum": checksum(document)}))
    return path


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a polytome model"),
        (b"[1, 2]", "not a polytome model"),
        (b'{"about": "polytome model"}', "not a polytome model"),
        (pickle.dumps({"a": 1}), "not a polytome model"),
        (GOOD[: len(GOOD) // 2], "damaged"),
        (GOOD.replace(b"nurse", b"nurze"), "checksum"),
        (GOOD.replace(b'"version": 1', b'"version": 3'), "Upgrade"),
        (b'["polytome model", ' + b"[" * 100_000, "damaged"),
    ],
    ids=range(8),
)
def test_bad_content(content, message, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(pt.DataError, match=message):
        pt.load(tmp_path / "model.json")


def test_bad_paths(tmp_path):
    for path in (tmp_path, tmp_path / "absent.json", 3):
        with pytest.raises(pt.PolytomeError, match="path"):
            pt.load(path)
    with pytest.raises(pt.PolytomeError, match="Cannot write"):
        fit_of("poisson").save(tmp_path / "absent" / "model.json")
    assert not list(tmp_path.iterdir())


def test_layout_does_not_matter(tmp_path):
    text = json.dumps(json.loads(GOOD), indent=4).replace("\n", "\r\n")
    (tmp_path / "model.json").write_bytes(text.encode("utf-8-sig"))
    assert pt.load(tmp_path / "model.json").coef().equals(pt.load(VERSION_1 / "multinomial.json").coef())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d["variables"].insert(0, {"name": "x", "expression": "open('made', 'w')"}), "not allowed"),
        (lambda d: d["variables"][0].update(width=10**12), "limit"),
        (lambda d: d["estimate"]["theta"].update(shape=[10**12]), "damaged"),
        (lambda d: d["family"]["settings"].update(labels=list(map(str, range(50_000)))), "too many"),
        (lambda d: d["family"].update(name="Later"), "Upgrade"),
        (lambda d: d.pop("basis"), "lacks 'basis'"),
    ],
)
def test_a_right_checksum_is_not_trusted(change, message, tmp_path):
    with pytest.raises(pt.DataError, match=message):
        pt.load(resealed(tmp_path / "model.json", change))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, len(GOOD) - 1), st.integers(0, 255))
def test_a_changed_byte_is_noticed_or_harmless(tmp_path_factory, place, byte):
    path = tmp_path_factory.getbasetemp() / "changed.json"
    path.write_bytes(GOOD[:place] + bytes([byte]) + GOOD[place + 1 :])
    try:
        pt.load(path)
    except pt.DataError:
        return
    assert json.loads(path.read_bytes()) == json.loads(GOOD)
