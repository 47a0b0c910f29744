import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.readers import splitting
from mlptm_spark.readers.splitting import split_records


@given(
    st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\r\n", b"</p>", b"<"])).map(b"".join),
    st.sampled_from([None, "\n", "</p>"]),
    st.integers(1, 9),
)
def test_records_are_those_of_the_whole_text_wherever_the_chunks_end(content, separator, chunk):
    expected = re.split(separator.encode() if separator else rb"\r\n|\r|\n", content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "_CHUNK", chunk)
        found = list(split_records("f", io.BytesIO(content), separator))
    assert found == (expected if expected[-1] else expected[:-1])
