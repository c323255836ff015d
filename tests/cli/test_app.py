import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from surefoot.cli.app import GROUPS
from tests.cli.shell import COMMAND, PATIENCE, surefoot

ROOT = Path(__file__).parents[2]


def test_help_groups_the_commands_and_each_has_its_own(cli):
    shown = cli("--help").out
    assert shown.index("Run agents:") < shown.index("  resume ") < shown.index("Answer and stop them:")
    for name in GROUPS["Run agents"] + GROUPS["Answer and stop them"]:
        assert cli(name, "--help").out.startswith(f"Usage: surefoot {name} ")


def test_wrong_usage_is_one_line_and_status_2(cli):
    ran = cli("rnu")
    assert (ran.status, len(ran.err.splitlines())) == (2, 1) and "'run'" in ran.complaint


def test_a_listing_loads_nothing_heavy():
    ran = surefoot("runs", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.err.splitlines()}
    heavy = "aiohttp eth_account genai_prices huggingface_hub mcp numpy psycopg starlette temporalio vyper"
    assert "typer" in loaded and not loaded & set(heavy.split())


def test_a_reader_that_has_gone_away_does_not_end_the_run(desk):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        command = [*COMMAND, "run", "app.py", "Refund 40"]
        status = subprocess.run(command, stdout=closed, stderr=closed, timeout=PATIENCE).returncode
    assert (status, desk.ledger) == (0, ["A 40"])


def test_an_ascii_locale_does_not_lose_the_answer(desk):
    ran = surefoot("run", "app.py:parrot", input="né", env={"PYTHONIOENCODING": "ascii"})
    assert (ran.status, ran.out) == (0, "n\\xe9\n")


def test_the_wheel_works_outside_the_checkout(desk, tmp_path):
    """The new environment borrows this one's libraries, but not its editable Surefoot."""
    from hatchling.builders.wheel import WheelBuilder

    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    python = str(home / "bin" / "python")
    install = ["--python", python, "install", "--quiet", "--no-deps", "--no-index", "--no-compile", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, timeout=PATIENCE)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    with open("app.py", "a") as app:
        app.write("import surefoot\nprint(surefoot.__file__)\n")
    command = [shutil.which("surefoot", path=home / "bin"), "run", "app.py", "Refund 40"]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (ran.stdout, desk.ledger) == ("The shop said: refunded\n", ["A 40"])
    assert str(packages) in ran.stderr and (packages / "surefoot" / "py.typed").exists()
