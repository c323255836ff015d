"""What an exit asks of its node, on the sandbox and with no model: python benchmarks/yield_exit.py

The example's 5,000 USDC is brought from Aave to the wallet. The checks of the node at the start are counted too.
"""

import asyncio
import tempfile
from pathlib import Path
from unittest.mock import patch

from surefoot import clock
from surefoot.onchain.config import Config
from surefoot.onchain.cycle import EXIT
from surefoot.onchain.endpoint import RpcEndpoint
from surefoot.onchain.runner import CycleRunner
from surefoot.onchain.sandbox.chain import sandbox


def main() -> None:
    with sandbox() as box, tempfile.TemporaryDirectory() as folder:
        clock.current.set(box.clock)
        config = Config.load(box.write_config(Path(folder, "yield.toml")))
        with patch.object(RpcEndpoint, "_exchange", autospec=True, side_effect=RpcEndpoint._exchange) as sent:
            runner = CycleRunner.open(config, None)
            with runner.deps.journal:
                [cycle] = asyncio.run(runner.cycle(EXIT))
    assert cycle.outcome == "exited", cycle.summary
    # The sandbox's own requests, which mine its blocks, are left out.
    bodies = [call.args[1] for call in sent.call_args_list if call.args[0] not in box.node._endpoints]
    calls = sum(len(body) if isinstance(body, list) else 1 for body in bodies)
    print(f"{cycle.summary}\n{len(bodies)} requests, which hold {calls} calls")


if __name__ == "__main__":
    main()
