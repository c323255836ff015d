"""`surefoot yield`, mostly in this process and on the shared chain."""

import json
import re
import signal
import subprocess
import time

import pytest

from surefoot.cli.app import invoke
from surefoot.cli.commands.onchain import Fault
from surefoot.onchain import Node
from surefoot.onchain.node import NodeError
from surefoot.onchain.sandbox.faults import FAULTS
from tests.cli.shell import COMMAND, PATIENCE
from tests.onchain.chain import holds, moved_once


@pytest.fixture
def surefoot(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return lambda line: (invoke(line.split()), *capfd.readouterr())


def ends_in_morpho(out):
    found = json.loads(out)
    balances = {"wallet": 0, "aave": 0, "morpho": pytest.approx(5000, abs=0.01), "compound": 0}
    assert found == {"balances": balances, "withdrawals": 1, "deposits": 1}


@pytest.mark.usefixtures("npm")
@pytest.mark.parametrize("fault", list(Fault))
def test_the_demo_ends_with_one_withdrawal_and_one_deposit_under_this_fault(surefoot, fault):
    status, out, err = surefoot(f"yield demo --no-model --json --fault {fault}")
    assert status == 0, err
    assert f"FAULT: {FAULTS[fault]}" in err
    assert ("attempt 2" in err) == (fault in ("drop", "reorg"))
    ends_in_morpho(out)


@pytest.mark.usefixtures("npm")
def test_the_demo_plays_a_day_of_hourly_cycles(surefoot):
    status, out, err = surefoot("yield demo --no-model --days 1")
    assert status == 0, err
    assert "Day 1 (aave 4.20%, morpho 5.10%, compound 3.80%): moved" in err
    assert "24 cycles" in out and "1 withdrawal, 1 deposit" in out
    earned, gas, staying = map(float, re.findall(r"\$(\d+\.\d+)", out))
    assert (earned, staying) == pytest.approx((5000 * 0.051 / 365, 5000 * 0.042 / 365), rel=0.1)
    assert 1 < gas < 3
    assert surefoot("yield demo --days 1 --fault kill")[0] == 2


@pytest.mark.usefixtures("npm")
def test_the_tiny_model_manages_the_demo_within_two_thousand_tokens(surefoot):
    status, out, err = surefoot("yield demo --model local:tiny")
    assert status == 0, err
    assert "$0.123 a day, and earns back $2.10 of gas in 17 days" in err and "stand-ins for Compound" in err
    assert "1 withdrawal, 1 deposit" in out and "morpho    5,000.00" in out
    read, written = re.search(r"([\d,]+) tokens in, (\d+) out", out).groups()
    assert 500 < int(read.replace(",", "")) + int(written) <= 2000


def test_status_run_approve_and_exit(box, configure, surefoot):
    configure(("auto_approve_up_to = 10000", ""))
    status, out, _ = surefoot("yield status")
    assert status == 0 and "5.10%" in out and "next: moving 5,000.00 USDC from aave to morpho" in out

    status, out, err = surefoot("yield run --no-model")
    assert status == 4 and out.startswith("waiting: move 5,000.00 USDC")
    [request] = json.loads(surefoot("yield status --json")[1])["requests"]
    [approve] = [line for line in err.splitlines() if line.startswith(f"surefoot approve {request['id']}")]
    assert surefoot(approve.removeprefix("surefoot "))[0] == 0

    status, out, _ = surefoot("yield run --no-model --json")
    found = json.loads(out)
    assert (status, found["outcome"], found["finished_first"][0]["outcome"]) == (0, "idle", "moved")
    moved_once(box)

    status, out, _ = surefoot("yield exit")
    assert status == 0 and out.startswith("exited: brought 5,000.00 USDC back")
    holds(box, wallet=5000)
    assert "--reenter" in surefoot("yield run --no-model")[1]
    assert "from wallet to morpho" in surefoot("yield run --no-model --reenter")[1]


def test_bad_input_gets_one_line(box, configure, surefoot, tmp_path):
    (tmp_path / "mine.toml").write_text("chain = 'base'")
    configure(('chain = "sandbox"', 'chain = "ethereum"'), ('journal = "yield-sandbox.db"', ""))
    for line, wanted, cause in [
        ("yield run --config nowhere.toml", 1, "nowhere.toml"),
        ("yield status", 1, "is on chain id 31337, and ethereum is 1"),
        ("yield run --live", 1, "--live needs a journal"),
        ("yield exit --live --journal :memory:", 1, "--live needs a journal"),
        ("yield run --no-model --model local", 2, "not both"),
        ("yield demo --fault flood", 2, "'kill', 'drop', 'reorg', 'lost-reply'"),
        ("yield sandbox --config mine.toml", 1, "is not a sandbox's config"),
    ]:
        status, out, err = surefoot(line)
        assert (status, out, err.count("\n")) == (wanted, "", 1) and cause in err, line
    assert (tmp_path / "mine.toml").read_text() == "chain = 'base'"
    configure()
    assert "every must be a length of time" in surefoot("yield run --no-model --every soon")[2]
    assert "URL to notify is not valid" in surefoot("yield run --no-model --notify nowhere")[2]
    assert box.sent() == 0


@pytest.mark.usefixtures("npm")
def test_a_schedule_runs_on_the_sandbox_whose_chain_ends_with_its_process(surefoot, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def start(line):
        return subprocess.Popen([*COMMAND, *line.split()], stdout=subprocess.PIPE, text=True)

    with start("yield sandbox") as sandbox:
        try:
            node = Node(re.search(r"http://\S+", sandbox.stdout.readline())[0])
            [folder] = tmp_path.glob("surefoot-anvil-*")
            with (tmp_path / "yield.toml").open("a") as config:
                config.write("confirmations = 1")
            with start("yield run --no-model --json --every 1s") as run:
                try:
                    outcomes = [json.loads(run.stdout.readline())["outcome"] for _ in range(2)]
                finally:
                    run.send_signal(signal.SIGTERM)
                run.communicate(timeout=PATIENCE)
            assert (outcomes, run.returncode) == (["moved", "idle"], 0)
        finally:
            sandbox.kill()
    deadline = time.monotonic() + PATIENCE
    while folder.exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    with pytest.raises(NodeError, match="unreachable"):
        node.head()
