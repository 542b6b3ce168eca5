import re

from hypothesis import given
from hypothesis import strategies as st

from postlion.gateway.smtp_wire import (
    XFORWARD_NAMES,
    DataDecoder,
    Xforward,
    encode_data,
)

awkward_bytes = st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b".", b"a"])).map(b"".join)


def cut(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]


@given(awkward_bytes, st.integers(1, 12))
def test_decoding_matches_a_line_by_line_reader_however_the_stream_is_cut(data, size):
    stream = data + b"\r\n.\r\nQUIT"
    lines = stream.split(b"\r\n")
    end = lines.index(b".")
    expected = [re.sub(rb"[\r\n]", b"\r\n", line.removeprefix(b".")) for line in lines[:end]]

    decoder, chunks = DataDecoder(10_000), iter(cut(stream, size))
    rest = next(rest for chunk in chunks if (rest := decoder.feed(chunk)) is not None)
    assert decoder.take_message() == b"".join(line + b"\r\n" for line in expected)
    assert rest + b"".join(chunks) == b"\r\n".join(lines[end + 1 :])


@given(st.lists(st.sampled_from([b"", b".", b"..", b".a", b"a."])), st.integers(1, 12))
def test_encoding_is_undone_by_decoding(lines, size):
    message = b"".join(line + b"\r\n" for line in lines)
    decoder = DataDecoder(10_000)
    assert decoder.feed(b"".join(encode_data(cut(message, size)))) == b""
    assert decoder.take_message() == message


def test_size_limit_is_exact():
    for limit, expected in [(5, b"abc\r\n"), (4, None)]:
        decoder = DataDecoder(limit)
        decoder.feed(b"abc\r\n.\r\n")
        assert decoder.take_message() == expected


def test_long_xforward_is_split_to_fit_a_command_line():
    xforward = Xforward()
    xforward.update(f"NAME={'n' * 255} helo={'h' * 255}")
    assert xforward.commands(XFORWARD_NAMES) == [
        f"XFORWARD NAME={'n' * 255}",
        f"XFORWARD HELO={'h' * 255}",
    ]
