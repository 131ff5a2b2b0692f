schema: 1
id: llama-3
name: Llama 3
family: llama
kind: text
summary: Dense chat models.
license: {id: llama-3-community, open_source: false}
variants:
  - id: llama-3.1-8b
    name: Llama 3.1 8B Instruct, 4-bit
    repo: unsloth/Llama-3.1-8B-Instruct-GGUF
    params: 8B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 4900000000, source: estimated, note: 8B weights at 4.9 bits; the download is untried}
    kv_per_token: {value: 131072, source: estimated, note: from a second-hand configuration}
    working_set: {value: 7600000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
  - id: llama-3.3-70b
    name: Llama 3.3 70B Instruct, 4-bit
    repo: unsloth/Llama-3.3-70B-Instruct-GGUF
    params: 70B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 42520398432, source: declared, note: second-hand; the download is untried}
    kv_per_token: {value: 327680, source: estimated, note: from a second-hand configuration}
    working_set: {value: 52200000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
