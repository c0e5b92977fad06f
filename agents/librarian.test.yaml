# yaml-language-server: $schema=../schemas/test.schema.json
agent: ./librarian.yaml
tests:
  # A test starts no server, so each call to one has its result here.
  - name: reads the manual, and is not offered the tools that write
    task: How long may a command run?
    replies:
      - calls:
          - { tool: docs__read_text_file, args: { path: tools.md }, result: { content: A command may run for 60s. } }
          - { tool: docs__write_file, args: { path: tools.md, content: "" }, result: { content: Written. } }
      - text: 60 seconds, unless sandbox.timeout says otherwise (tools.md).
    expect:
      calls:
        - { tool: docs__read_text_file, error: false }
        - { tool: docs__write_file, error: true }
