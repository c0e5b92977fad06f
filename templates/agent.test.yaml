# yaml-language-server: $schema=../schemas/test.schema.json
agent: ./AGENT_NAME.yaml
tests:
  # The replies are scripted, so this tests tools and wiring. Take them out and run `odd test --record` for real ones.
  - name: fixes a typo
    files: { greeting.txt: "helo, world\n" }
    task: Fix the typo in greeting.txt.
    replies:
      - calls: [{ tool: read, args: { path: greeting.txt } }]
      - calls: [{ tool: edit, args: { path: greeting.txt, old_text: helo, new_text: hello } }]
      - text: I changed "helo" to "hello".
    expect:
      files: { greeting.txt: { equals: "hello, world\n" } }
