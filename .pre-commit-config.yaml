# The quick part of `make lint`, with the tools that it installs.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, jupyter, markdown]
      - id: biome
        name: biome
        entry: sh -c 'PATH="$PWD/.venv/bin:$PATH" npm run format'
        language: system
        types: [ts]
        pass_filenames: false
