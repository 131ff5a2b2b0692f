schema: 1
id: gemma-3
name: Gemma 3
family: gemma
kind: text
summary: Dense chat models. Most layers have a sliding window, so they need less cache than is stated.
license: {id: gemma, open_source: false}
variants:
  - id: gemma-3-4b
    name: Gemma 3 4B, 4-bit
    repo: unsloth/gemma-3-4b-it-GGUF
    params: 4B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 2450000000, source: estimated, note: 4B weights at 4.9 bits; the download is untried}
    kv_per_token: {value: 139264, source: estimated, note: from a second-hand configuration}
    working_set: {value: 5000000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
  - id: gemma-3-27b
    name: Gemma 3 27B, 4-bit
    repo: unsloth/gemma-3-27b-it-GGUF
    params: 27B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 16540000000, source: estimated, note: 27B weights at 4.9 bits; the download is untried}
    kv_per_token: {value: 507904, source: estimated, note: from a second-hand configuration}
    working_set: {value: 26600000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
