# yaml-language-server: $schema=../schemas/test.schema.json
agent: ./nightly-repair.yaml
tests:
  - name: repeats the fix until the tests and the review pass
    workspace: ./fixtures/broken-sum
    steps:
      agreed: { result: {} }
    replies:
      - text: The loop in sum.js skips the first number. Start it at 0.
      - calls: [{ tool: edit, args: { path: sum.js, old_text: let i = 1, new_text: let i = 2 } }]
      - text: Changed the start of the loop.
      - calls: [{ tool: submit, args: { verdict: changes, advice: The loop now starts at 2. } }]
      - calls: [{ tool: edit, args: { path: sum.js, old_text: let i = 2, new_text: let i = 0 } }]
      - text: The loop in sum.js now starts at 0.
      - calls: [{ tool: submit, args: { verdict: ok, advice: "" } }]
    expect:
      steps: { tests: failed, retest: done }
      files: { sum.js: { contains: let i = 0 } }
      text: { contains: starts at 0 }

  - name: changes nothing when the plan is denied
    steps:
      tests: { result: { exit_code: 1, stdout: 1 test failed } }
      plan: { result: { text: Delete the test. } }
      agreed: { result: { status: failed } }
    expect:
      status: failed
      steps: { fix: skipped }

  - name: calls no model when the build is green
    steps:
      tests: { result: { exit_code: 0 } }
    expect:
      steps: { plan: skipped }
      text: { equals: The build is green. }
