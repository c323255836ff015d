"""Redraws docs/console.png, from a run of a scripted model:  python -m tests.console.screenshot"""

import asyncio
import tempfile
from pathlib import Path

from surefoot.core.messages import Tokens
from surefoot.models import Reply
from surefoot.testing import call
from tests.console.chromium import chromium
from tests.console.desk import Desk
from tests.console.serving import serving

SCRIPT = [
    Reply(calls=(call("lookup_order", order_id="A-1002"),), tokens=Tokens(1210, 96)),
    Reply(calls=(call("refund", order_id="A-1002", amount="240.00"),), tokens=Tokens(1480, 132, 1100)),
]


async def draw(folder):
    desk = Desk(folder)
    desk.note = "Fragile"
    agent = desk.agent(SCRIPT)
    await agent.run("Order A-1002 arrived broken", run_id="ticket-8841", scope="customer-42")
    async with chromium() as browser:
        with serving(desk.journal, agents=[agent]) as client:
            page = await browser.new_page(viewport={"width": 1200, "height": 1085})
            await page.goto(client.url)
            await page.get_by_role("link", name="A-1002").click()
            await page.get_by_role("button", name="Approve").wait_for()
            await page.screenshot(path=Path(__file__).parents[2] / "docs" / "console.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(draw(Path(folder)))
