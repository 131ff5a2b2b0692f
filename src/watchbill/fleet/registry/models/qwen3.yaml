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
    backends: [cpu, metal]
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
    backends: [cpu, metal]
    download: {value: 1107409472, source: declared, note: second-hand; the download is untried}
    working_set: {value: 3600000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
  - id: qwen3-30b-a3b
    name: Qwen3 30B-A3B Instruct 2507, 4-bit
    repo: unsloth/Qwen3-30B-A3B-Instruct-2507-GGUF
    files: [Qwen3-30B-A3B-Instruct-2507-Q4_K_M.gguf]
    params: 30B-A3B
    precision: q4_k_m
    backends: [cpu, metal]
    download: {value: 18700000000, source: estimated, note: 30.5B weights at 4.9 bits; the download is untried}
    working_set: {value: 22700000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
    notes: A mixture of experts, so it generates about as fast as a dense model of 3B.
