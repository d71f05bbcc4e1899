# Real model servers and a small model, for tests/support/model_servers.py.
source scripts/lib/conda.sh

provide_model_servers() {
    from_conda llama.cpp 'llama.cpp=*=cpu*'
    from_conda ollama 'ollama=*=cpu*'
    local model=$TOOLS/smollm2
    [ ! -e "$model/.complete" ] || return 0
    say "Downloading SmolLM2-135M-Instruct from Hugging Face into .tools/"
    provide_uv
    quietly uv tool run --from huggingface_hub hf download HuggingFaceTB/SmolLM2-135M-Instruct \
        config.json model.safetensors special_tokens_map.json tokenizer.json tokenizer_config.json \
        --local-dir "$model"
    touch "$model/.complete"
}
