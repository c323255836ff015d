"""Transactions as actions, and the yield agent that is built on them."""

from surefoot.errors import needs_extra

with needs_extra("onchain", "surefoot.onchain"):
    from surefoot.onchain.keys import key_from_env, key_from_keystore
    from surefoot.onchain.node import Call, Node
    from surefoot.onchain.wallet import Landed, Wallet

__all__ = ["Call", "Landed", "Node", "Wallet", "key_from_env", "key_from_keystore"]
