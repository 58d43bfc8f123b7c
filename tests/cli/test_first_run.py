import os
import subprocess
import sys

import pandas as pd
import pytest
from shell import TRIAL

from bootjack.cli.first_run import is_first_run

LISTING = """
import sys
from bootjack.core import jit
kernels, make = [], jit._compile
jit._compile = lambda *given: kernels.append(make(*given)) or kernels[-1]
{}
print(*(f"kernel {{k.__name__}}{{own}}" for k in kernels for own in k.signatures), sep="\\n")
"""


def compiled_by(code):
    said = subprocess.check_output([sys.executable, "-c", LISTING.format(code)], text=True)
    return {line for line in said.splitlines() if line.startswith("kernel")}


@pytest.mark.slow
@pytest.mark.usefixtures("shell")
@pytest.mark.parametrize("command", [["ci", "--columns", "after"], ["regress", "after ~ before"]])
def test_what_is_compiled_ahead_is_what_the_command_needs(command, tmp_path):
    pd.concat([pd.read_csv(TRIAL)] * 10).to_csv(path := tmp_path / "rows.csv", index=False)
    arguments = [command[0], str(path), *command[1:]]
    ahead = compiled_by(f"import bootjack.cli.first_run as own; own.compile_for({command[0]!r})")
    assert set() < ahead < compiled_by(f"from bootjack.cli import main; main({arguments})")


@pytest.mark.slow
def test_a_run_is_the_first_until_a_kernel_is_stored_and_again_after_an_upgrade(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert is_first_run()
    compiled_by("from bootjack.inference.replicates import *; describe(np.eye(1), np.ones(1))")
    assert not is_first_run()
    for path in tmp_path.rglob("*.kernel"):
        os.utime(path, (0, 0))
    assert is_first_run()
