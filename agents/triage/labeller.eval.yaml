# yaml-language-server: $schema=../../schemas/eval.schema.json
# A model wrote these reports and their labels, so the cases are model-labelled. Replace them with reports of your own.
agent: ./labeller.yaml
cases: ./labeller.cases.csv

scores:
  label: output.label == case.label

pass:
  label: 0.8
