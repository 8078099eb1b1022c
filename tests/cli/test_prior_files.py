"""Label priors as people save them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pathsum.cli._console import Console
from pathsum.cli._priors import read_log_priors

COUNTS = np.array([12000, 2500, 125])


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "priors").write_bytes(text.encode())
        return read_log_priors(str(tmp_path / "priors"), 3, Console(quiet=True))

    return run


@pytest.mark.parametrize(
    "text",
    [
        ",count\n0,12000\n1,2500\n2,125\n",
        ",0\n0,12000\n1,2500\n2,125\n",
        '"","x"\r\n"1",12000\r\n"2",2500\r\n"3",125\r\n',
        "# counts\nclass;share\n0;12,0\n1;2,5\n2;0,125\n",
        "0\t12000\n1\t2500\n2\t125\n",
        "12,000\n2,500\n0,125\n",
        "12.000,2.500,0.125",
        "96,20,1",
    ],
)
def test_every_form_gives_the_same_priors(text, read):
    assert_allclose(np.exp(read(text)), COUNTS / COUNTS.sum())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('"12,000","2,500",125', "line 1: '12,000' could have decimals or thousands"),
        ("12.000;2.500;125", "line 1: '12.000' could have"),
        ("count\n125\n2,500\n12,000", "line 3: '2,500' could have"),
        ("token,count\n_,12000\na,2500\nb,125", "with no names; line 4 is 'b,125'"),
    ],
)
def test_a_doubtful_file_is_refused(text, cause, read):
    with pytest.raises(ValueError, match=f"priors: .*{cause}"):
        read(text)
