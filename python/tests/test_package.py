import importlib.metadata
import inspect
import re
import subprocess
import sysconfig
from pathlib import Path

import pgts


def test_the_stubs_match_the_module(run, root):
    config = f"--mypy-config-file={root / 'mypy.ini'}"
    assert "Success" in run("-m", "mypy.stubtest", config, "pgts").stdout


def test_only_numpy_is_needed(run):
    always = [each for each in importlib.metadata.requires("pgts") if "extra" not in each]
    assert [re.split(r"\W", each)[0] for each in always] == ["numpy"]
    loaded = run("-c", "import sys, pgts; print(*sys.modules)").stdout.split()
    assert not {"pandas", "polars", "scipy", "arviz", "pyarrow", "pyspark"} & set(loaded)


def test_the_command_is_installed():
    command = [Path(sysconfig.get_path("scripts"), "pgts"), "--version"]
    assert subprocess.check_output(command, text=True) == f"pgts {pgts.__version__}\n"


def test_every_public_name_has_a_docstring():
    for name in pgts.__all__:
        public = getattr(pgts, name)
        assert public.__doc__, name
        for member, value in vars(public).items() if inspect.isclass(public) else ():
            if not member.startswith("_") and inspect.isroutine(value):
                assert value.__doc__, (name, member)
