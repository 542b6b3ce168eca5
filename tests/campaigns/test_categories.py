import pytest

from postlion import PostlionError
from postlion.train.campaigns.categories import read_categories

PLAIN = "贷款\t无抵押贷款, 当天放款\npills\tcheap pills\n贷款\t利息很低\npills\tno doctor\n"
QUOTED = '贷款,"无抵押贷款,\n当天放款"\npills,cheap pills\n贷款,利息很低\nPills ,no doctor\n'
SWAPPED = "".join(f"{b}\t{a}\n" for a, b in (line.split("\t") for line in PLAIN.splitlines()))


def read(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    return [(row.category, row.words) for row in read_categories(tmp_path / "file")]


@pytest.mark.parametrize(
    "data",
    [
        f"Category,Text\n,\n{QUOTED}\n,\n".replace("\n", "\r\n").encode("utf-8-sig"),
        f"本月垃圾短信\n类别,内容\n{QUOTED}".encode("gbk"),
        f"what\twording\n{PLAIN}".encode("utf-16"),
        f"text\tlabel\n{SWAPPED}".encode(),
        PLAIN.replace("\t", ";").encode(),
        "".join(f"\t{line}\n" for line in f"label\ttext\n{PLAIN}".splitlines()).encode(),
        PLAIN.replace("pills\tno", "Ｐills.\tno").encode(),
        PLAIN.replace("\t", ",").encode(),
        PLAIN.replace("\tcheap", '\t"cheap').encode(),
        PLAIN.replace("\tcheap", '\t"cheap').replace("doctor", 'doctor"').encode(),
    ],
)
def test_a_spreadsheets_file_reads_as_the_plain_one(tmp_path, data):
    expected = read(tmp_path, PLAIN.encode())
    assert expected[1] == ("pills", ["cheap", "pills"])
    assert read(tmp_path, data) == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\tone\na\ttwo\nthree\n", "line 3: there is no text"),
        (b"a\tone\na\ttwo\n\tthree\n", "line 3: there is no category"),
        (b'a,one\nb,"two\n', "line 2: bad quoting"),
        (SWAPPED.encode(), "put the category first"),
        (b"category,text\n\n", "holds no rows"),
        (b"PK\x03\x04\x00\x00", "save the sheet as CSV"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, data, cause):
    with pytest.raises(PostlionError, match=cause):
        read(tmp_path, data)
