# yaml-language-server: $schema=../schemas/agent.schema.json
description: Answers questions about this project, and edits its files.

provider: anthropic # or openai, gemini, ollama, and more
model: claude-sonnet-5-5

system_prompt: |
  You work on the files of this project. Read before you change, and change no more than the task needs.
  End with a short summary of what you did.

tools: [filesystem, todo] # add shell to let it run commands; `odd doctor` says whether they can be isolated here

sandbox:
  root: ..
  protect: [/.github/, /agents/] # it can read these, but not change them
  network: false
