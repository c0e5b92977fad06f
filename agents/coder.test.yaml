# yaml-language-server: $schema=../schemas/test.schema.json
agent: ./coder.yaml
tests:
  - name: fixes the sum
    workspace: ./fixtures/broken-sum
    task: The tests fail. Make them pass.
    replies:
      - text: I'll run the tests to see what fails.
        calls: [{ tool: shell, args: { command: npm test --silent } }]
      - calls: [{ tool: read, args: { path: sum.js } }]
      - text: The loop starts at index 1, so the first number is never added.
        calls: [{ tool: edit, args: { path: sum.js, old_text: let i = 1, new_text: let i = 0 } }]
      - calls: [{ tool: shell, args: { command: npm test --silent } }]
      - text: "`sum` skipped its first number. The loop in `sum.js` now starts at 0, and **all three tests pass**."
    expect:
      calls:
        - { tool: shell, error: true }
        - edit
        - { tool: shell, error: false }
      run: [npm test --silent]
