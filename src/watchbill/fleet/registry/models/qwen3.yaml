schema: 1
id: qwen3
name: Qwen3
family: qwen
kind: text
summary: Chat models that were trained to call tools over many rounds, as GGUF files made by Unsloth.
license: {id: apache-2.0, spdx: Apache-2.0, open_source: true}
variants:
  - id: qwen3-4b
    name: Qwen3 4B Instruct 2507, 4-bit
    starter: 1
    repo: unsloth/Qwen3-4B-Instruct-2507-GGUF
    files: [Qwen3-4B-Instruct-2507-Q4_K_M.gguf]
    params: 4B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 262144
    kv_per_token: {value: 147456, source: estimated, note: from a second-hand configuration}
    download: {value: 2497281120, source: declared, note: second-hand; the download is untried}
    working_set: {value: 5700000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
    notes: Answers without thinking first, which keeps a round of tool calls short on a CPU.
  - id: qwen3-1.7b
    name: Qwen3 1.7B, 4-bit
    starter: 2
    repo: unsloth/Qwen3-1.7B-GGUF
    files: [Qwen3-1.7B-Q4_K_M.gguf]
    params: 1.7B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 40960
    kv_per_token: {value: 114688, source: estimated, note: from a second-hand configuration}
    download: {value: 1107409472, source: declared, note: second-hand; the download is untried}
    working_set: {value: 3600000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
  - id: qwen3-30b-a3b
    name: Qwen3 30B-A3B Instruct 2507, 4-bit
    repo: unsloth/Qwen3-30B-A3B-Instruct-2507-GGUF
    files: [Qwen3-30B-A3B-Instruct-2507-Q4_K_M.gguf]
    params: 30B-A3B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 262144
    kv_per_token: {value: 98304, source: estimated, note: from a second-hand configuration}
    download: {value: 18556686752, source: declared, note: second-hand; the download is untried}
    working_set: {value: 22100000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
    notes: A mixture of experts, so it generates about as fast as a dense model of 3B.
  - id: qwen3-32b
    name: Qwen3 32B, 4-bit
    repo: unsloth/Qwen3-32B-GGUF
    params: 32B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 40960
    download: {value: 19762150048, source: declared, note: second-hand; the download is untried}
    kv_per_token: {value: 262144, source: estimated, note: from a second-hand configuration}
    working_set: {value: 26100000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
  - id: qwen3-235b-a22b
    name: Qwen3 235B-A22B Instruct 2507, 4-bit
    repo: unsloth/Qwen3-235B-A22B-Instruct-2507-GGUF
    params: 235B-A22B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 262144
    download: {value: 143940000000, source: estimated, note: 235B weights at 4.9 bits; the download is untried}
    kv_per_token: {value: 192512, source: estimated, note: from a second-hand configuration}
    working_set: {value: 161600000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
