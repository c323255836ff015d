"""From samples to Markdown tables. `samples[name][figure]` lists a value for each process that measured it."""

from statistics import median

LOOPS = {
    "surefoot": "**Surefoot**, durable",
    "bare_aiohttp": "A bare loop on aiohttp",
    "langchain_sqlite": "LangChain with SQLite, durable",
    "pydantic_ai_dbos": "Pydantic AI on DBOS, durable",
    "openai_sdk": "A bare loop on the OpenAI SDK",
    "langchain": "LangChain",
    "openai_agents": "OpenAI Agents",
    "pydantic_ai": "Pydantic AI",
    "smolagents": "smolagents",
}
DURABLE_PEERS = {"langchain_sqlite": "LangChain", "pydantic_ai_dbos": "Pydantic AI"}
LENGTHS = (20, 200, 1000, 2000)

# Each figure's title and format.
COMPARED = {
    "step_20_ms": ("CPU for a step, 20-step run", "{:.2f} ms"),
    "step_200_ms": ("CPU for a step, 200-step run", "{:.2f} ms"),
    "crowd_s": ("200 runs at once, 10 steps each, 50 ms model", "{:.1f} s"),
    "stored_kib": ("Stored after 200 steps with 1 KiB results", "{:,.0f} KiB"),
    "agent_s": ("Import and first agent, CPU", "{:.2f} s"),
    "answer_s": ("The same, and on to its first answer", "{:.2f} s"),
    "peak_mib": ("Peak memory", "{:.0f} MiB"),
    "payments": ("Payments after a kill just after the effect", "{:.0f}"),
}


def tables(samples):
    return "\n\n".join(table(rows(samples)) for rows in (against_durable, every_loop, steps, growth))


def table(rows):
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def against_durable(samples):
    yield "Measure", "Surefoot", "Best durable peer", "Ratio"
    for figure, (title, form) in COMPARED.items():
        ours = median(samples["surefoot"][figure])
        best, peer = min((median(samples[loop][figure]), name) for loop, name in DURABLE_PEERS.items())
        yield title, form.format(ours), f"{form.format(best)} ({peer})", f"{best / ours:.1f}"


def every_loop(samples):
    yield (
        "Loop", "CPU ms a step, 20 steps", "Times bare", "CPU ms a step, 200 steps", "200 at once, s",
        "CPU s to first answer", "Peak MiB",
    )  # fmt: skip
    bare = median(samples["bare_aiohttp"]["step_20_ms"])
    for loop, title in LOOPS.items():
        own = samples[loop]
        yield (
            title,
            spread(own["step_20_ms"]),
            f"{median(own['step_20_ms']) / bare:.1f}",
            spread(own["step_200_ms"]),
            f"{median(own['crowd_s']):.1f}",
            f"{median(own['answer_s']):.2f}",
            f"{median(own['peak_mib']):.0f}",
        )


def spread(values):
    return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def steps(samples):
    own = {figure: values[0] for figure, values in samples["surefoot"].items()}
    yield "One step of a 20-step run", "CPU ms", "Wall ms"
    for name, title in (
        ("read", "With a read"),
        ("priced", "With a read, and a model that has a list price"),
        ("action", "With an action: policy, reservation and a synced intent"),
    ):
        yield title, f"{own[f'{name}_cpu_ms']:.2f}", f"{own[f'{name}_wall_ms']:.2f}"
    yield "For scale, a plain 4 KiB write and `fsync`", "", f"{own['sync_ms']:.2f}"


def growth(samples):
    own = samples["surefoot"]
    yield "Measure", "Surefoot"
    for length in LENGTHS:
        [stored] = samples[length]["stored_kib"]
        yield f"Stored after {length:,} steps", f"{stored:,.0f} KiB, or {stored / length:.2f} a step"
    yield "Resuming a 2,000-step run, up to its answer", f"{own['resume_ms'][0]:.0f} ms"
    peaks = own["peaks_mib"][0]
    for tenths in (1, 2, 5, 8, 10):
        yield f"Peak memory after {tenths * 1000:,} runs", f"{peaks[tenths - 1]:.1f} MiB"
