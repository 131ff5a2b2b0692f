schema: 1
id: llama-cpp
name: llama.cpp
summary: Runs pulled GGUF models. A running llama-server can be attached too.
license: MIT
serves: [text, embedding]
backends: [cpu, cuda, metal]
install: {method: pip, package: xllamacpp}
verify: {import: xllamacpp}
built_in: true
owned_by: [llamacpp, watchbill]
ignores_eos: true
