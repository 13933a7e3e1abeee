"""What only a whole process shows."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

POLYTOME = [sys.executable, "-m", "polytome"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_no_numerical_library_is_loaded(flag):
    code = (
        "import sys, polytome, polytome.cli; status = polytome.cli.run(sys.argv[1:]);"
        "sys.exit(status or sorted({'numpy', 'pandas', 'scipy', 'pyarrow'} & set(sys.modules)) or 0)"
    )
    result = python(code, flag)
    assert (result.returncode, result.stderr) == (0, "") and result.stdout


def test_a_closed_pipe_is_quiet_and_loses_no_file(cli):
    arguments = ["fit", "linear", "age ~ vote", "anes.csv", "--save", "piped.json"]
    with subprocess.Popen([*POLYTOME, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert Path("piped.json").exists()


def test_a_terminal_without_unicode(cli):
    Path("u.csv").write_bytes("y,g\n1,č\n2,č\n3,日\n5,日\n".encode())
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    result = subprocess.run([*POLYTOME, "fit", "linear", "y ~ g", "u.csv"], capture_output=True, env=environment)
    assert result.returncode == 0 and rb"g[\u65e5]" in result.stdout


@posix
def test_a_full_disk_leaves_nothing(cli):
    # The limit would also cut short any bytecode that Python caches, and so break later processes.
    code = (
        "import resource, sys, polytome.cli; sys.dont_write_bytecode = True;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); polytome.cli.main()"
    )
    before = set(Path().iterdir())
    result = python(code, "predict", "model.json", "anes.csv", "-o", "out.csv")
    assert result.returncode == 1 and result.stderr.startswith("error: Cannot write 'out.csv'")
    assert set(Path().iterdir()) == before


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", None)])
def test_an_interruption_leaves_nothing(cli, number):
    code = (
        "import signal, polytome.cli, polytome.api.row_files as files;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); signal.signal(signal.SIGHUP, signal.SIG_DFL);"
        f"files.show = lambda text: signal.raise_signal({int(number)}); polytome.cli.main()"
    )
    before = set(Path().iterdir())
    result = python(code, "predict", "model.json", "anes.csv", "-o", "out.csv")
    assert result.returncode == 128 + number and "Traceback" not in result.stderr
    assert set(Path().iterdir()) == before


def test_a_plain_fit_loads_no_deferred_module(cli):
    code = (
        "import atexit, sys, polytome.cli; from polytome.api.deferred import DEFERRED;"
        "atexit.register(lambda: print([name for name in DEFERRED if name in sys.modules]));"
        "polytome.cli.main()"
    )
    assert python(code, "fit", "multinomial", "party ~ age", "anes.csv").stdout.endswith("\n[]\n")
