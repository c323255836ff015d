import pytest

from surefoot import Agent, Policy, SurefootError
from surefoot.guards import command_passes
from surefoot.testing import ScriptedModel, call
from surefoot.tools import workspace_tools


async def test_an_answer_goes_back_with_the_output_until_the_command_passes(tmp_path):
    model = ScriptedModel(["Done.", call("write_file", path="report", content="x"), "Done now."])
    agent = Agent(
        model,
        tools=workspace_tools(tmp_path, write=True),
        policy=Policy.parse("[actions.write_file]"),
        guards=[command_passes("cat report", cwd=tmp_path)],
    )
    assert (await agent.run("Write the report")).output == "Done now."
    assert "No such file" in str(model.prompts[1])


@pytest.mark.parametrize(("command", "said"), [("exit 7", "status 7"), ("sleep 100", "time limit")])
async def test_a_run_never_completes_while_the_command_fails_or_hangs(tmp_path, command, said):
    model = ScriptedModel(lambda prompt: "Done.")
    verifier = command_passes(command, cwd=tmp_path, timeout=0.05 if "sleep" in command else 60)
    result = await Agent(model, guards=[verifier]).run("Do it")
    assert (result.status, result.reason, result.output) == ("stopped", "guard", None)
    assert said in str(model.prompts[-1])


def test_an_empty_command_would_always_pass_and_is_refused():
    with pytest.raises(SurefootError, match="needs a shell command"):
        command_passes(" ")
