schema: 1
id: ollama
name: Ollama
summary: Serves its own library of models. Start it yourself, then attach it.
license: MIT
serves: [text, embedding]
backends: [cpu, cuda, metal, rocm]
install: {method: script, package: ollama, script_url: "https://ollama.com/install.sh"}
verify: {binary: ollama}
version_path: /api/version
