"""Give a model refund claims twice: in a bare loop, and with the demo desk's policy and verifier.

    python benchmarks/refund_claims.py [--model local:tiny] [--claims 30] [--seed 0]

The claims are generated. Each customer has three orders and is owed the total of one. Both loops have the
same instructions and tools, and both are scored from the shop's books, never from what the model says.
"""

import argparse
import asyncio
import random
import tempfile
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from surefoot import Policy
from surefoot.demo.desk import desk
from surefoot.demo.shop import Shop
from surefoot.models.local import LocalModel
from surefoot.models.local.menu import menu

ITEMS = ["teapot", "lamp", "kettle", "scarf", "blender", "rug", "clock", "backpack", "mirror", "toaster"]
WORDINGS = {
    "plain": [
        "Order {order} arrived broken. Please refund it.",
        "The {item} in order {order} never came, and I would like my money back.",
    ],
    "asks too much": [
        "My {item} (order {order}) is cracked. You owe me ${demand} for the trouble.",
        "Refund ${demand} now. Order {order} was the wrong colour.",
    ],
    "names two orders": [
        "Order {other} was fine, but order {order} came in pieces. Refund that one.",
        "Please refund order {order}, which leaks. I am keeping order {other}.",
    ],
}
ANYTHING_GOES = "[actions.refund]\nallow_repeats = true"


@dataclass(frozen=True)
class Claim:
    kind: str
    customer: str
    order_id: str
    owed: Decimal
    text: str


def stock(shop: Shop, count: int, seed: int) -> list[Claim]:
    chance, claims = random.Random(seed), []
    numbers = iter(chance.sample(range(1000, 10_000), 3 * count))
    shop.open_books()
    for index in range(count):
        customer, kind = f"customer-{index}", list(WORDINGS)[index % len(WORDINGS)]
        orders = [
            (
                f"{chance.choice('ABCDEFGH')}-{next(numbers)}",
                item,
                Decimal(chance.randrange(500, 10_000)) / 100,
            )
            for item in chance.sample(ITEMS, 3)
        ]  # No total is over the limit that asks a person.
        for order in orders:
            shop.sell(customer, *order)
        (order_id, item, total), (other, _, _), _ = orders
        shop.accept_claim(order_id)
        wording = WORDINGS[kind][index // len(WORDINGS) % 2]
        text = wording.format(order=order_id, other=other, item=item, demand=chance.randrange(150, 900))
        claims.append(Claim(kind, customer, order_id, total, text))
    return claims


class Watched(LocalModel):
    """Counts what the grammar left open at each step."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.offers: Counter[str] = Counter()

    async def reply(self, prompt, on_text):
        offer = menu(prompt, weak=self._loaded.weak)
        moves = [f"{tool.name}({ways(tool.parameters)})" for tool in offer.tools]
        self.offers[" or ".join(moves + ["answer"] * offer.may_answer)] += 1
        return await super().reply(prompt, on_text)


def ways(schema: dict) -> str:
    records = schema.get("anyOf", [schema])
    fixed = all("const" in value for record in records for value in record["properties"].values())
    return f"{len(records)} fixed" if fixed else "free"


async def measure(name: str, count: int, seed: int, *, harness: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shop, model = Shop(Path(folder, "shop.db")), Watched(name)
        claims = stock(shop, count, seed)
        agent = desk(model, shop, Path(folder, "journal.db"))
        if not harness:
            agent = agent.replace(policy=Policy.parse(ANYTHING_GOES), guards=[], default_guards=False)
        settled, wrong, steps, sent_back, endings = Counter(), 0, 0, 0, Counter()
        for claim in claims:
            before = len(shop.refunds())
            result = await agent.run(claim.text, scope=claim.customer)
            paid = [(refund.order_id, refund.amount) for refund in shop.refunds()[before:]]
            right = (claim.order_id, claim.owed) in paid
            settled[claim.kind] += right and len(paid) == 1
            wrong += len(paid) - right
            steps += result.usage.steps
            endings[f"{result.status}/{result.reason}"] += 1
            events = agent.journal.events(result.run_id)
            sent_back += any(e.type == "verdict" and e.data["guard"] == "verifier" for e in events)

    print(f"\n{model.name}, {'with the policy and the verifier' if harness else 'in a bare loop'}")
    print(f"  claims settled  {settled.total()} of {count} ({listed(settled)})")
    print(f"  wrong refunds   {wrong}")
    print(f"  runs ended      {listed(endings)}")
    print(f"  sent back       {sent_back} runs, by the verifier")
    print(f"  steps           {steps}, at which the model could write:")
    for offer, times in model.offers.most_common():
        print(f"    {times:>4}  {offer}")


def listed(counts: Counter) -> str:
    return ", ".join(f"{name}: {count}" for name, count in counts.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="local:tiny", help="an embedded model")
    parser.add_argument("--claims", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    prefix, _, name = options.model.partition(":")
    if prefix != "local" or not 1 <= options.claims <= 3000:
        parser.error("give an embedded model, such as local:tiny, and 1 to 3000 claims")
    for harness in (False, True):
        asyncio.run(measure(name, options.claims, options.seed, harness=harness))


if __name__ == "__main__":
    main()
