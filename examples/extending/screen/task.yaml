format: 1
name: screen
version: "1"
title: A simulated screen of protein families
kind: sequences
molecule: protein
label: activity
primary_metric: spearman
controls: [composition, nearest_neighbour]
size: 400 sequences
licence: Apache-2.0
citation: Simulated for nullrow's examples.
redistributable: true
credits:
  - {what: the screen, licence: Apache-2.0, citation: "Simulated for nullrow's examples", files: ["screen.csv"]}
