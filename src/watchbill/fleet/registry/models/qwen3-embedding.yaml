schema: 1
id: qwen3-embedding
name: Qwen3 Embedding
family: qwen
kind: embedding
summary: Embeds text in many languages.
license: {id: apache-2.0, spdx: Apache-2.0, open_source: true}
variants:
  - id: qwen3-embedding-0.6b
    name: Qwen3 Embedding 0.6B, 8-bit
    repo: Qwen/Qwen3-Embedding-0.6B-GGUF
    params: 0.6B
    precision: q8_0
    backends: [cpu, cuda, metal]
    context: 2048
    download: {value: 640000000, source: estimated, note: 0.6B weights at 8.5 bits; the download is untried}
    kv_per_token: {value: 114688, source: estimated, note: from a second-hand configuration}
    working_set: {value: 1000000000, source: estimated, note: "weights, the cache of 2048 tokens and overhead"}
