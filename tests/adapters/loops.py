"""Each framework's real agent behind one interface, with a scripted model, and a history that lasts between turns.

The frameworks take seconds to import, and every worker collects every file, so they are imported where they are used.
"""


class LangChain:
    def __init__(self, gate, **options):
        from langgraph.checkpoint.memory import InMemorySaver

        from surefoot.adapters import langchain

        self.tools, self.saver = langchain.tools(gate, **options), InMemorySaver()

    async def turn(self, text, *calls, conversation="c"):
        """The model's answer, which repeats the last result."""
        from langchain.agents import create_agent

        from benchmarks.other_loops import langchain_loop

        saver, config = (
            (self.saver, {"configurable": {"thread_id": conversation}}) if conversation else (None, {})
        )
        agent = create_agent(langchain_loop.Scripted(calls=list(calls)), self.tools, checkpointer=saver)
        return (await agent.ainvoke({"messages": [text]}, config))["messages"][-1].content


class PydanticAI:
    def __init__(self, gate, **options):
        from surefoot.adapters.pydantic_ai import toolset

        self.toolset, self.histories = toolset(gate, **options), {}

    async def turn(self, text, *calls, conversation="c"):
        import pydantic_ai

        from benchmarks.other_loops import pydantic_ai_loop

        agent = pydantic_ai.Agent(pydantic_ai_loop.scripted(calls), toolsets=[self.toolset])
        result = await agent.run(
            text, conversation_id=conversation, message_history=self.histories.get(conversation)
        )
        self.histories[conversation] = result.all_messages()
        return result.output


class OpenAIAgents:
    def __init__(self, gate, **options):
        from surefoot.adapters import openai_agents

        self.tools, self.histories = openai_agents.tools(gate, **options), {}

    async def turn(self, text, *calls, conversation="c"):
        import agents

        from benchmarks.other_loops import openai_agents_loop

        agent = agents.Agent(name="desk", model=openai_agents_loop.Scripted(calls), tools=self.tools)
        history = [*self.histories.get(conversation, []), {"role": "user", "content": text}]
        result = await agents.Runner.run(agent, history, run_config=agents.RunConfig(group_id=conversation))
        self.histories[conversation] = result.to_input_list()
        return result.final_output
