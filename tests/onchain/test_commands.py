"""`surefoot yield`, mostly in this process and on the shared chain."""

import csv
import json
import re
import shlex
import signal
import subprocess
import time

import pytest

from surefoot.cli.app import invoke
from surefoot.cli.commands.onchain.trying import FaultName
from surefoot.onchain import Node
from surefoot.onchain.node import NodeError
from surefoot.onchain.sandbox.faults import FAULTS
from tests.cli.shell import COMMAND, PATIENCE
from tests.onchain.chain import holds, moved_once


@pytest.fixture
def surefoot(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return lambda line: (invoke(shlex.split(line)), *capfd.readouterr())


def ends_in_morpho(out):
    found = json.loads(out)
    balances = {"wallet": 0, "aave": 0, "morpho": pytest.approx(5000, abs=0.01), "compound": 0}
    assert found == {"balances": balances, "withdrawals": 1, "deposits": 1}


@pytest.mark.usefixtures("npm")
@pytest.mark.parametrize("fault", list(FaultName))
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


def test_every_hint_names_a_command_that_works_from_another_folder(
    box, configure, surefoot, tmp_path, monkeypatch
):
    def follow(text, pattern):
        return surefoot(re.search(rf"surefoot ({pattern}[^`\n]*)", text)[1])

    box.node.request("anvil_setChainId", 8453)
    configure(('chain = "sandbox"', 'chain = "base"'), ("auto_approve_up_to = 10000", ""))
    _, out, err = surefoot("yield run --no-model --live --journal 'my cycles.db'")
    run_id = re.search(r"\(run (\w+)", out)[1]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    _, approved, _ = follow(err, "approve")
    _, _, refused = surefoot(f"resume {run_id} --journal '../my cycles.db'")
    assert "app.py" not in approved + refused
    assert re.findall("surefoot yield.*", approved) == re.findall("surefoot yield.*", refused)
    assert "moved: " in follow(approved, "yield run")[1]

    box.clock.gas_gwei = 60
    box.clock.mine()
    status, out, _ = surefoot("yield exit --config ../yield.toml --live --journal '../my cycles.db'")
    assert status == 1 and "not under the limit of 30" in out
    assert follow(out, "yield exit --max-gas-gwei")[1].startswith("exited: brought 5,000.00")
    box.clock.gas_gwei = 12
    box.clock.mine()
    _, out, _ = surefoot("yield status --config ../yield.toml --journal '../my cycles.db'")
    monkeypatch.setattr("surefoot.cli.commands.onchain.cycles.choose_model", lambda *_: None)
    assert "waiting: move 5,000.00 USDC from wallet" in follow(out, "yield run --reenter")[1]


def test_a_dry_run_on_the_sandbox_sends_nothing_and_a_config_with_no_strategy_gets_a_hint(
    box, configure, surefoot
):
    configure()
    status, out, err = surefoot("yield run --no-model --dry-run")
    assert status == 0 and out.startswith("simulated: would move 5,000.00")
    assert "leave out --dry-run" in err and err.count('strategy = "patient"') == 1
    assert surefoot("yield exit --dry-run")[1].startswith("simulated: would bring 5,000.00")
    assert surefoot("yield run --dry-run --live")[0] == 2
    configure(
        ('keystore = "yield-sandbox.key.json"', f'address = "{box.account.address}"'),
        rules='strategy = "payback"',
    )
    _, out, err = surefoot("yield run --no-model")
    assert out.startswith("simulated") and "patient" not in err and "signer_url" in err
    assert box.sent() == 0


def test_an_alarm_is_reported_and_leaves_the_exit_status_alone(box, configure, surefoot):
    configure(rules="min_gain = 50")
    assert surefoot("yield run --no-model")[0] == 0
    box.aave.lend_out(0.9995)
    status, out, err = surefoot("yield run --no-model --json")
    found = json.loads(out)
    assert (status, found["outcome"], found["alarms"][0]["kind"]) == (0, "idle", "liquidity")
    assert found["summary"].startswith("liquidity in aave is low") and "alarm: liquidity (aave)" in err


def test_the_report_agrees_with_the_chain(box, configure, surefoot):
    def wei():
        return box.node.number("eth_getBalance", box.account.address, "latest")

    configure()
    before = wei()
    for command in ("run --no-model", "run --no-model", "exit"):
        assert surefoot(f"yield {command}")[0] == 0
        box.clock.advance(5 * 86_400 * (command != "exit"))
    found = json.loads(surefoot("yield report --json")[1])
    assert found["interest"] == pytest.approx(float(box.balances()["wallet"]) - 5000, abs=0.005)
    assert found["gas"] == pytest.approx((before - wei()) / 10**18 * 416.67, abs=0.001)
    assert found["staying"] == pytest.approx(5000 * 0.0412 * 10 / 365, rel=0.01)
    assert (found["model"], found["moves"]) == (0, 1)
    assert found["against_staying"] == pytest.approx(
        found["interest"] - found["gas"] - found["staying"], abs=0.001
    )

    days = list(csv.DictReader(surefoot("yield report --csv")[1].splitlines()))
    assert len(days) >= 11 and sum(float(day["net"]) for day in days) == pytest.approx(found["net"], abs=0.01)
    part = json.loads(surefoot(f"yield report --json --since {days[2]['date']} --until {days[3]['date']}")[1])
    assert (part["gas"], part["interest"]) == (0, pytest.approx(found["interest"] / 5, rel=0.01))
    assert json.loads(surefoot("yield report --json --since 2d")[1])["moves"] == 0
    assert re.search(rf"against staying put +{found['against_staying']:.2f}", surefoot("yield report")[1])
    assert "no cycle" in surefoot("yield report --until 2001-01-01")[2]
    assert surefoot("yield report --since soon")[0] == 2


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
