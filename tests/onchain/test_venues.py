"""The venues and the reader, against Aave's and Morpho's own bytecode."""

import math
import socket
from decimal import Decimal

import pytest

from surefoot.errors import SurefootError
from surefoot.onchain.node import Node, Reverted
from surefoot.onchain.reader import Reader
from surefoot.onchain.sandbox import packages
from surefoot.onchain.sandbox.faults import relay

DAY = 86_400


def reader(box, config):
    return Reader(config, Node(config.rpc_url), box.account.address)


def test_the_sandbox_plays_the_example(box, configure):
    survey = reader(box, configure()).survey()
    assert {name: str(place.apy) for name, place in survey.places.items()} == {
        "wallet": "0",
        "aave": "4.20",
        "morpho": "5.10",
        "compound": "3.80",
    }
    assert survey.gas_gwei == 12
    assert 5000 <= survey.places["aave"].balance < 5000.01  # It earns interest while the tests run.


def test_thirty_days_of_interest_match_the_quoted_rates(box, configure):
    box.fund("morpho", 5000)
    box.fund("compound", 5000)
    read = reader(box, configure())
    before = read.survey().places
    box.clock.advance(30 * DAY)
    box.chain.send(box.morpho._morpho, "accrueInterest", box.morpho._market)
    after = read.survey().places
    for name in ("aave", "morpho", "compound"):
        quoted = 5000 * math.expm1(math.log1p(before[name].apy / 100) * 30 / 365)
        earned = after[name].balance - before[name].balance
        assert float(earned) == pytest.approx(quoted, rel=0.01), name
        assert float(after[name].index / before[name].index * 5000 - 5000) == pytest.approx(
            float(earned), abs=1e-3
        )


def test_a_vaults_fee_comes_off_its_rate(box, configure):
    box.chain.send(box.morpho.address, "setFeeRecipient", box.chain.admin)
    box.chain.send(box.morpho.address, "setFee", 10**17)
    assert reader(box, configure()).survey().places["morpho"].apy == Decimal("4.59")


def test_liquidity_is_what_is_not_lent_out(box, configure):
    box.aave.lend_out(0.9999)
    box.morpho.lend_out(0.9999)
    places = reader(box, configure()).survey().places
    assert float(places["aave"].liquidity) == pytest.approx(1000, rel=0.02)
    assert float(places["morpho"].liquidity) == pytest.approx(1000, rel=0.02)
    assert places["aave"].apy > 50


def test_pauses_freezes_and_supply_caps_are_read(box, configure):
    read = reader(box, configure())
    box.chain.send(box.aave.settings, "setSupplyCap", box.usdc, 10_006_000)
    box.chain.send(box.aave.settings, "setReserveFreeze", box.usdc, True)
    box.chain.send(box.compound.address, "pause", False, False, True, False, False)
    aave, compound = (read.survey().places[name] for name in ("aave", "compound"))
    assert (aave.no_deposits, aave.no_withdrawals, round(aave.room, -1)) == ("frozen", "", 1000)
    assert (compound.no_deposits, compound.no_withdrawals) == ("", "paused")
    box.chain.send(box.aave.settings, "setReservePause", box.usdc, True)
    assert read.survey().places["aave"].no_withdrawals == "paused"


def test_collateral_for_a_loan_is_left_where_it_is(box, configure):
    owner = box.account.address
    box.node.request("anvil_impersonateAccount", owner)
    box.chain.send(box.aave.address, "borrow", box.usdc, 10**6, 2, 0, owner, by=owner)
    assert "loan" in reader(box, configure()).survey().places["aave"].no_withdrawals


def test_withdrawing_from_compound_never_becomes_a_loan(box, configure):
    box.fund("compound", 10)
    with pytest.raises(Reverted, match="loan"):
        reader(box, configure()).venues["compound"].withdraw(box.account.address, 11 * 10**6)


def test_amounts_use_the_tokens_own_decimals(box, configure):
    read = reader(box, configure())
    call = read.venues["aave"].withdraw(box.account.address, read.units(Decimal(100)))
    assert int(call.data[74:138], 16) == 100_000_000


def test_a_stale_price_is_refused(box, configure):
    read = reader(box, configure())
    box.set_price(Decimal(3000), updated=box.node.head().time - 3000)
    assert read.survey().eth_usd == 3000
    box.clock.advance(3600)
    survey = read.survey()
    assert survey.eth_usd is None
    assert "ETH / USD (sandbox) oracle's price is stale: 110 minutes" in survey.no_price


def test_a_lagging_node_is_named(box, configure):
    read = reader(box, configure())
    box.clock._ahead += 600
    with pytest.raises(SurefootError, match=r"is lagging: its latest block is 60\d seconds old"):
        read.survey()


def test_what_is_not_as_the_config_says_is_refused_at_start(box, configure):
    weth, nobody = box.aave.tokens.weth, "0x" + "11" * 20
    cases = [
        (('"sandbox"\n', '"base"\n'), "is on chain id 31337, and base is 8453"),
        ((box.morpho.address, nobody), "venues.morpho: there is no contract"),
        ((box.morpho.address, weth), "is no morpho venue for this USDC"),
        ((box.usdc, weth), "usdc has 18 decimals"),
        ((box.feed, weth), "price_feed: .* is another kind of contract"),
    ]
    for edit, message in cases:
        with pytest.raises(SurefootError, match=message):
            reader(box, configure(edit))


def test_an_unreachable_node_is_named_without_its_secret():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        node = Node(f"http://me:hunter2hunter2@127.0.0.1:{unlistening.getsockname()[1]}/v2/sEcReT-rpc-key")
        with pytest.raises(
            SurefootError, match=r"127.0.0.1:\d+ is unreachable \(Connection refused\)"
        ) as caught:
            node.head()
    assert "sEcReT" not in str(caught.value) and "hunter2" not in str(caught.value)


def test_a_node_that_echoes_the_secret_or_talks_nonsense_gets_one_clean_line(box):
    replies = iter([{"error": {"message": "bad key\nsEcReT-rpc-key\x1b[2J"}}, {"hello": 1}, {"result": None}])
    with relay(box.url, lambda *_: next(replies)) as url:
        node = Node(f"{url}/?key=sEcReT-rpc-key")
        for message in (r"bad key \[secret\]\\x1b", "does not speak JSON-RPC", "with no number"):
            with pytest.raises(SurefootError, match=message):
                node.tip()


def test_a_package_with_the_wrong_hash_is_discarded(monkeypatch, tmp_path):
    monkeypatch.setattr(packages.platformdirs, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(packages, "_download", lambda spec: b"something else")
    with pytest.raises(SurefootError, match="pinned hash"):
        packages.unpack(packages.MORPHO, ".")
    assert not list((tmp_path / "sandbox").iterdir())
