format: 1
title: Is model_a worth using?
comparisons:
  - name: model_a beats composition by 0.05
    scorer: model_a
    against: composition
    margin: 0.05
breakdowns: ["depth:0,50", length]
rules:
  - {scorer: model_a, verdict: above_controls}
  - {scorer: model_b, coverage: 0.99}
  - {no_finding: leakage}
