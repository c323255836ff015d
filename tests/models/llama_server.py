"""The real llama.cpp server on loopback with the tiny model, until standard input closes."""

import os
import sys

import xllamacpp

# The tiny model's own template has no tools, and llama.cpp learns how to parse calls from the template.
TEMPLATE = r"""
{%- for message in messages %}
{{- '<|im_start|>' + ('user' if message.role == 'tool' else message.role) + '\n' + (message.content or '') }}
{%- if loop.first and tools %}
{{- '\n\nFunctions:\n' + tools | tojson + '\n\nCall one like this:\n' }}
{{- '<tool_call>\n{"name": <name>, "arguments": <object>}\n</tool_call>' }}
{%- endif %}
{%- for call in message.tool_calls or [] %}
{{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' + call.function.arguments | tojson }}
{{- '}\n</tool_call>' }}
{%- endfor %}
{{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{- '<|im_start|>assistant\n' }}{%- endif %}
"""

if __name__ == "__main__":
    params = xllamacpp.CommonParams()
    params.model.path, params.api_keys = sys.argv[1], [sys.argv[2]]
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.n_ctx, params.n_parallel, params.verbosity = 1024, 1, 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    params.ui = params.warmup = False
    params.chat_template = TEMPLATE
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)
