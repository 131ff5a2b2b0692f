schema: 1
id: kimi-k2
name: Kimi K2
family: kimi
kind: text
summary: A mixture of experts with latent attention, for tool use.
license: {id: modified-mit, open_source: false}
variants:
  - id: kimi-k2
    name: Kimi K2 Instruct, 4-bit
    repo: unsloth/Kimi-K2-Instruct-GGUF
    params: 1000B-A32B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 612500000000, source: estimated, note: 1000B weights at 4.9 bits; the download is untried}
    kv_per_token: {value: 70272, source: estimated, note: from a second-hand configuration}
    working_set: {value: 675000000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
