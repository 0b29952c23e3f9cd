"""Loading a user's file leaves nothing behind that breaks a later load."""

from pathlib import Path

import pytest

from experiments.settings.user_code import load_function

COMPILED = "import numba\n@numba.njit(cache=True)\ndef double(x):\n    return 2 * x\n"


@pytest.mark.parametrize("source", [COMPILED, "from compiled_helper import double"], ids=["own", "imported"])
def test_numba_caches_nothing_under_a_name_that_only_this_process_knows(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("compiled_helper.py").write_text(COMPILED)
    Path("terms.py").write_text(source)
    assert load_function("terms.py:double", "fn")(3) == 6
    assert not list(tmp_path.rglob("*.nbi"))
