import os
import subprocess
import sys

import pytest

PROGRAM = "from hf_symbolic.cli import main; main(['inspect', 'missing.abc']); import torch"


@pytest.mark.skipif(sys.platform != "linux", reason="torch has GNU OpenMP only on Linux")
@pytest.mark.parametrize(
    ("own_setting", "spins"), [({}, 1000), ({"GOMP_SPINCOUNT": "77"}, 77), ({"OMP_WAIT_POLICY": "passive"}, 0)]
)
def test_openmp_gets_the_commands_spin_count_unless_the_user_chose(own_setting, spins, tmp_path):
    inherited = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment = inherited | own_setting | {"OMP_DISPLAY_ENV": "verbose"}
    run = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert f"GOMP_SPINCOUNT = '{spins}'" in run.stderr
