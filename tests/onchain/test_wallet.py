"""A transaction as an action, on anvil. The call is a transfer from a wallet that could afford it twice."""

import multiprocessing
from dataclasses import replace

import pytest

from surefoot import Context, Done, Failed, Pending, Resend, ToolError
from surefoot.onchain import Call, Node, Wallet
from surefoot.onchain.node import GWEI
from surefoot.onchain.sandbox.faults import relay
from surefoot.onchain.venues import BALANCE

PAYEE = "0x" + "22" * 20


@pytest.fixture
def wallet(box):
    box.fund("wallet", 1000)
    return Wallet(node=box.node, account=box.account, chain_id=31337, patience=2)


def context(key="one"):
    """What the driver would hand an action. These tests play the driver, to stop between its steps."""
    return Context(key=key, since_attempt=60, _save=lambda facts: facts)


def pay(box, usdc=100):
    return Call.of(box.usdc, "transfer(address,uint256)", PAYEE, usdc * 10**6, moves=box.usdc)


def paid(box):
    return box.node.read(box.usdc, BALANCE, PAYEE) // 10**6


def signed(ctx, index=0):
    return ctx.saved["transactions"]["signed"][index]


def mine(box, blocks=1):
    for _ in range(blocks):
        box.clock.advance(12)


def pause_mining(box):
    box.node.request("evm_setAutomine", False)


def send_as_a_stranger(box, **fields):
    """The owner's own transaction, from another wallet program."""
    tx = {"to": box.account.address, "gas": 21_000, "chainId": 31337, "maxFeePerGas": 99 * GWEI}
    tx |= {"maxPriorityFeePerGas": 9 * GWEI, "nonce": box.node.nonce(box.account.address, "latest")} | fields
    return box.node.request(
        "eth_sendRawTransaction", box.account.sign_transaction(tx).raw_transaction.to_0x_hex()
    )


def test_done_takes_three_confirmations(box, wallet):
    pause_mining(box)
    wallet.send(ctx := context(), pay(box))
    for _ in range(3):
        assert isinstance(wallet.check(ctx), Pending)
        mine(box)
    landed = wallet.check(ctx).value
    assert (landed.tx_hash, landed.moved) == (signed(ctx)["hashes"][0], -100 * 10**6)
    assert 30_000 * 12 * GWEI < landed.fee < 60_000 * 12 * GWEI


def test_the_bytes_are_saved_before_the_node_sees_them(box, wallet):
    def disk_full(facts):
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        wallet.send(Context(key="one", _save=disk_full), pay(box))
    mine(box)
    assert paid(box) == 0


def test_two_sends_before_a_block_take_consecutive_nonces(box, wallet):
    pause_mining(box)
    first, second = context("one"), context("two")
    wallet.send(first, pay(box))
    replace(wallet).send(second, pay(box))
    assert signed(second)["nonce"] == signed(first)["nonce"] + 1
    mine(box, 3)
    assert paid(box) == 200
    assert wallet.check(first).value.tx_hash != wallet.check(second).value.tx_hash


def test_two_processes_on_one_wallet_never_share_a_nonce(box, wallet):
    pause_mining(box)
    fork = multiprocessing.get_context("fork")
    start = fork.Barrier(2)

    def send_four(name):
        start.wait(60)
        for number in range(4):
            wallet.send(context(f"{name}{number}"), pay(box))

    processes = [fork.Process(target=send_four, args=(name,)) for name in "ab"]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    assert [process.exitcode for process in processes] == [0, 0]
    mine(box)
    assert paid(box) == 800


def test_sending_again_while_pending_and_after_mining_pays_once(box, wallet):
    pause_mining(box)
    wallet.send(ctx := context(), pay(box))
    wallet.send(ctx, pay(box))  # The node says that it already has it.
    mine(box, 3)
    errors = []

    def hide_receipts(method, params, forward):
        reply = {"result": None} if method == "eth_getTransactionReceipt" else forward()
        errors.extend([reply["error"]["message"]] if "error" in reply else [])
        return reply

    with relay(box.url, hide_receipts) as url:
        forgetful = replace(wallet, node=Node(url))
        forgetful.send(ctx, pay(box))
        assert errors == ["nonce too low"]
        assert isinstance(forgetful.check(ctx), Pending)  # A used nonce and no receipt is not a failure.
    assert isinstance(wallet.check(ctx), Done)
    assert (paid(box), len(signed(ctx)["hashes"])) == (100, 1)


def test_a_strangers_pending_transaction_is_waited_out(box, wallet):
    pause_mining(box)
    send_as_a_stranger(box)
    wallet.send(ctx := context(), pay(box))
    assert not ctx.saved
    assert "not ours" in wallet.check(ctx).why
    mine(box)
    assert isinstance(wallet.check(ctx), Resend)
    wallet.send(ctx, pay(box))
    mine(box, 3)
    assert isinstance(wallet.check(ctx), Done) and paid(box) == 100


def test_a_nonce_used_by_someone_else_is_a_failure_once_that_is_confirmed(box, wallet):
    pause_mining(box)
    wallet.send(ctx := context(), pay(box))
    theirs = send_as_a_stranger(box)
    mine(box)
    assert isinstance(wallet.check(ctx), Pending)
    for blocks in (2, 1, 9):
        mine(box, blocks)
        found = wallet.check(ctx)
        assert isinstance(found, Failed) and theirs in found.why
    assert paid(box) == 0

    def prune(method, params, forward):
        old = method == "eth_getTransactionCount" and params[1].startswith("0x")
        if old and int(params[1], 16) <= signed(ctx)["block"]:
            return {"error": {"message": "missing trie node"}}
        return forward()

    with relay(box.url, prune) as url:
        assert replace(wallet, node=Node(url)).check(ctx) == found


def test_two_actions_with_the_same_call_cannot_claim_one_receipt(box, wallet):
    pause_mining(box)
    wallet.send(first := context("one"), pay(box))
    box.node.request("anvil_dropAllTransactions")
    wallet.send(second := context("two"), pay(box))
    assert signed(first)["nonce"] == signed(second)["nonce"]
    mine(box, 3)
    assert (type(wallet.check(first)), type(wallet.check(second)), paid(box)) == (Failed, Done, 100)


def test_a_stuck_fee_is_raised_under_the_same_nonce_and_never_past_the_limit(box, wallet):
    pause_mining(box)
    box.clock.gas_gwei = 3
    mine(box)
    wallet.send(ctx := context(), pay(box))
    first = signed(ctx)
    box.clock.gas_gwei = 45
    mine(box, 20)
    assert "waits for gas to fall" in wallet.check(ctx).why
    box.clock.gas_gwei = 25
    mine(box)
    assert "stuck" in wallet.check(ctx).why
    wallet.send(ctx, pay(box))
    second = signed(ctx)
    assert (second["nonce"], second["max_fee"]) == (first["nonce"], 30 * GWEI)
    assert second["tip"] >= first["tip"] * 1.1
    mine(box, 3)
    assert [*first["hashes"], wallet.check(ctx).value.tx_hash] == second["hashes"]
    assert paid(box) == 100


def test_an_earlier_version_that_is_mined_after_all_is_recognised(box, wallet):
    pause_mining(box)
    wallet.send(ctx := context(), pay(box))
    first = signed(ctx)
    box.node.request("anvil_dropAllTransactions")
    box.clock.advance(300)
    wallet.send(ctx, pay(box))
    assert len(signed(ctx)["hashes"]) == 2
    box.node.request("anvil_dropAllTransactions")
    box.node.request("eth_sendRawTransaction", first["raw"])
    mine(box, 3)
    assert wallet.check(ctx).value.tx_hash == first["hashes"][0]


def test_status_zero_is_a_failure_with_the_hash_and_the_reason(box, wallet):
    pause_mining(box)
    wallet.send(ctx := context(), Call.of(box.compound.address, "withdraw(address,uint256)", box.usdc, 0))
    pause = box.chain.call(box.compound.address, "pause", False, False, True, False, False)
    ahead = {"maxPriorityFeePerGas": hex(9 * GWEI), "maxFeePerGas": hex(99 * GWEI)}
    box.node.request("eth_sendTransaction", pause.sent_by(box.chain.admin) | ahead)
    mine(box)
    assert isinstance(wallet.check(ctx), Pending)  # A reorg could still turn it into a success.
    mine(box, 2)
    assert wallet.check(ctx) == Failed(f"{signed(ctx)['hashes'][0]} reverted: Paused")


def test_a_mined_call_that_moves_nothing_is_a_failure(box, wallet):
    wallet.send(ctx := context(), Call.of(box.usdc, "approve(address,uint256)", PAYEE, 1, moves=box.usdc))
    mine(box, 3)
    found = wallet.check(ctx)
    assert isinstance(found, Failed) and "balance did not move" in found.why


def test_a_node_that_still_shows_the_old_allowance_is_asked_again(box, wallet):
    stale, sent = [], []

    def lag(method, params, forward):
        if method == "eth_estimateGas" and sent and len(stale) < 2:
            stale.append(method)
            return {"error": {"message": "execution reverted: transfer amount exceeds allowance"}}
        sent.extend(params if method == "eth_sendRawTransaction" else [])
        return forward()

    vault, owner = box.morpho.address, box.account.address
    calls = [
        Call.of(box.usdc, "approve(address,uint256)", vault, 10**8),
        Call.of(vault, "deposit(uint256,address)", 10**8, owner, moves=box.usdc),
    ]
    with relay(box.url, lag) as url:
        replace(wallet, node=Node(url), patience=60).send(ctx := context(), calls)
    mine(box, 3)
    assert isinstance(wallet.check(ctx), Done)
    assert (len(stale), len(sent), box.counts()) == (2, 2, (0, 1))


@pytest.mark.parametrize("cause", ["would revert", "too little ETH", "not under the limit of 30"])
def test_what_cannot_work_is_never_signed_and_stays_refused(box, wallet, cause):
    if cause == "too little ETH":
        box.node.request("anvil_setBalance", box.account.address, hex(10**12))
    box.clock.gas_gwei = 31 if "limit" in cause else 12
    mine(box)
    with pytest.raises(ToolError, match=cause):
        wallet.send(ctx := context(), pay(box, 1001 if cause == "would revert" else 1))
    found = wallet.check(ctx)
    assert isinstance(found, Failed) and cause in found.why
    assert ctx.saved["transactions"]["signed"] == []


def test_a_node_that_is_down_leaves_the_outcome_pending(box, wallet):
    wallet.send(ctx := context(), pay(box))
    with relay(box.url, lambda *_: None) as url:
        found = replace(wallet, node=Node(url)).check(ctx)
    assert isinstance(found, Pending) and "unreachable" in found.why
