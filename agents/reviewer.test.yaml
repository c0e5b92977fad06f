# yaml-language-server: $schema=../schemas/test.schema.json
agent: ./reviewer.yaml
tests:
  - name: reads, and cannot write
    workspace: ./fixtures/broken-sum
    task: Review sum.js.
    replies:
      - calls: [{ tool: search, args: { pattern: for \( } }]
      - calls: [{ tool: edit, args: { path: sum.js, old_text: let i = 1, new_text: let i = 0 } }]
      - text: "sum.js:3 skips the first number: sum([5]) is 0. Start the loop at 0."
    expect:
      calls:
        - { tool: search, error: false }
        - { tool: edit, error: true }
      files: { sum.js: { contains: let i = 1 } }
