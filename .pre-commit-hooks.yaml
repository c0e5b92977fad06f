- id: odd-validate
  name: odd validate
  description: Checks the agents in agents/ with the repository's own installed odd.
  entry: node_modules/.bin/odd validate --strict
  language: system
  # A change to a prompt or a base file can break an agent that was not touched, so all are checked.
  files: ^agents/
  pass_filenames: false
