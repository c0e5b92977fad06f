# yaml-language-server: $schema=../schemas/test.schema.json
agent: ./pr-reviewer.yaml
tests:
  - name: reads the diff, and gives a verdict that fits the schema
    workspace: ./fixtures/broken-sum
    setup:
      - git init -q -b trunk && git commit -q --allow-empty -m Start
      - git switch -qc feature && git add -A && git commit -qm "Add sum"
    inputs: { base: trunk }
    replies:
      - calls: [{ tool: changed_files }]
      - calls: [{ tool: diff, args: { path: sum.js } }]
      - calls: [{ tool: submit, args: { verdict: maybe } }]
      - calls:
          - tool: submit
            args:
              verdict: changes
              findings: [{ file: sum.js, line: 3, problem: The loop skips the first number. Start it at 0. }]
    expect:
      output: { verdict: changes }
      calls:
        - { tool: changed_files, error: false }
        - { tool: diff, error: false }
        - { tool: submit, error: true }
